"""Boxes and labels on a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from curation.core.images import Pixels
from curation.core.vision.boxes import Box, Boxes, as_boxes, intersections
from curation.pipeline.estimation.person import Person

_COLOURS = {"female": (230, 159, 0), "male": (86, 180, 233), None: (200, 200, 200)}
_BLACK = (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_NARROW_INTERVAL = 10  # years
_WIDEST_INTERVAL = 40  # years; a guess without a look at the face is hardly wider


def annotate(pixels: Pixels, people: Sequence[Person]) -> None:
    """Draw each person's boxes, and a label with their track, gender and age."""
    scale = max(max(pixels.shape[:2]) / 1800, 0.42)
    thickness = max(round(2.2 * scale), 1)
    for person in people:
        for xyxy in filter(None, (person.body_xyxy, person.head_xyxy)):
            corners = np.reshape(xyxy, (2, 2)).round().astype(int).tolist()
            cv2.rectangle(pixels, corners[0], corners[1], _COLOURS[person.gender], thickness)

    # Labels come after all the boxes, so that no box runs through one.
    labels: list[tuple[int, int, int, int]] = []
    for person in people:
        text = _label_text(person)
        if not text:
            continue
        (width, height), descent = cv2.getTextSize(text, _FONT, scale, 1)
        target = person.head_xyxy or person.xyxy
        label = _free_place(target, width + 4, height + descent, pixels.shape[1], as_boxes(labels))
        labels.append(label)
        left, top, right, bottom = label
        middle = (left + right) // 2
        colour = _COLOURS[person.gender]
        cv2.line(pixels, (middle, bottom), (middle, round(target[1])), colour, thickness)
        cv2.rectangle(pixels, (left, top), (right, bottom), colour, cv2.FILLED)
        start = (left + 2, bottom - descent)
        cv2.putText(pixels, text, start, _FONT, scale, _BLACK, 1, cv2.LINE_AA)


def _label_text(person: Person) -> str:
    words = []
    if person.track:
        words.append(f"#{person.track}")
    if person.gender:
        words.append(person.gender)
    words.append(_age_text(person))
    return " ".join(words).strip()


def _age_text(person: Person) -> str:
    """One number if the model is sure, its interval if not, and nothing if that says nothing."""
    if person.age is None:
        return ""
    low, high = person.age_interval or (person.age, person.age)
    if high - low <= _NARROW_INTERVAL:
        return f"{person.age:.0f}"
    if high - low <= _WIDEST_INTERVAL:
        return f"{low:.0f}-{high:.0f}"
    return ""


def _free_place(
    target: Box, width: int, height: int, frame_width: int, taken_xyxy: Boxes
) -> tuple[int, int, int, int]:
    """A box of this size above the target, moved up until it covers no other label."""
    centred = (target[0] + target[2] - width) / 2
    left = round(max(min(centred, frame_width - width), 0))
    bottom = round(max(target[1], height))
    while True:
        place = (left, bottom - height, left + width, bottom)
        if bottom < 2 * height or not intersections(as_boxes(place), taken_xyxy).any():
            return place
        bottom -= height // 2
