"""Boxes and labels on a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from curation.core.images import Pixels
from curation.core.vision.boxes import as_boxes, clip, intersections
from curation.core.vision.framing import resize
from curation.pipeline.heads import likely_heads
from curation.pipeline.people import Person

_COLOURS = {"female": (230, 159, 0), "male": (86, 180, 233), None: (200, 200, 200)}
_BLOCKS = 4  # across a hidden head


def hide_heads(pixels: Pixels, people: Sequence[Person]) -> None:
    """Pixelate every head. For a body whose head was not found, that is the whole top of the body."""
    for person in people:
        left, top, right, bottom = person.head_xyxy or likely_heads(as_boxes(person.xyxy))[0]
        if not person.head_xyxy:
            left, right = person.xyxy[0], person.xyxy[2]
        margin = 0.1 * (bottom - top)
        region = clip(
            (left - margin, top - margin, right + margin, bottom + margin), *pixels.shape[1::-1]
        )
        left, top, right, bottom = region[0].round().astype(int)
        if (head := pixels[top:bottom, left:right]).size:
            head[:] = cv2.resize(
                resize(head, _BLOCKS, _BLOCKS), head.shape[1::-1], interpolation=cv2.INTER_NEAREST
            )


def annotate(pixels: Pixels, people: Sequence[Person]) -> None:
    scale = max(max(pixels.shape[:2]) / 1800, 0.42)
    line = max(round(2.2 * scale), 1)
    for person in people:
        for xyxy in filter(None, (person.body_xyxy, person.head_xyxy)):
            near, far = np.reshape(xyxy, (2, 2)).round().astype(int).tolist()
            cv2.rectangle(pixels, near, far, _COLOURS[person.gender], line)
    taken: list[tuple[int, int, int, int]] = []
    for person in people:  # after all the boxes, so that none runs through a label
        age = None if person.age is None else f"{person.age:.0f}"
        if label := " ".join(
            filter(None, (f"#{person.track}" if person.track else None, person.gender, age))
        ):
            (width, height), descent = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
            width, height = width + 4, height + descent
            left, top, right, _ = person.head_xyxy or person.xyxy
            x, y = (
                round(max(min((left + right - width) / 2, pixels.shape[1] - width), 0)),
                round(max(top, height)),
            )
            while (
                y >= 2 * height
                and intersections(as_boxes((x, y - height, x + width, y)), as_boxes(taken)).any()
            ):
                y -= height // 2
            taken.append((x, y - height, x + width, y))
            cv2.line(
                pixels,
                (x + width // 2, y),
                (x + width // 2, round(top)),
                _COLOURS[person.gender],
                line,
            )
            cv2.rectangle(pixels, (x, y - height), (x + width, y), _COLOURS[person.gender], -1)
            cv2.putText(
                pixels,
                label,
                (x + 2, y - descent),
                cv2.FONT_HERSHEY_SIMPLEX,
                scale,
                (0, 0, 0),
                1,
                cv2.LINE_AA,
            )
