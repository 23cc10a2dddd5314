"""CrowdHuman: crowds, with a full box, a visible box and a head box for each person.

    annotation_train.odgt, annotation_val.odgt     one JSON object a line: ID and gtboxes
    Images/ID.jpg                                  train and val together, or in any other folders

A box tagged `mask` is a region to ignore, and repeats its rectangle as a head. An ignored head is
often a placeholder the size of the body. The test pictures have no labels.
"""

import json
import math
from collections.abc import Iterator
from typing import Any

from curation.core.errors import DataError
from curation.core.scenes import HEAD, PERSON
from curation.core.schema import Split
from curation.sources.base import Download, LayoutError, Sample, Source, with_pictures
from curation.sources.tables.text import lines


def load(download: Download) -> Iterator[Sample]:
    samples = {}
    for path in download.named(r".*(train|val).*\.odgt"):
        split: Split = "train" if "train" in path.name.lower() else "val"
        for number, line in enumerate(lines(path), 1):
            if not line.strip():
                continue
            try:
                sample = _sample(json.loads(line), split)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                raise DataError(
                    f"{path}, line {number}: expected JSON with ID and gtboxes ({error!r})."
                ) from error
            samples[sample.key] = sample
    if not samples:
        raise LayoutError("no annotation_train.odgt or annotation_val.odgt with lines")
    yield from with_pictures(samples, download)


def _sample(scene: dict[str, Any], split: Split) -> Sample:
    boxes = [box for person, entry in enumerate(scene["gtboxes"]) for box in _boxes(person, entry)]
    return Sample(str(scene["ID"]), None, official_split=split, boxes=boxes)


def _boxes(person: int, entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if entry["tag"].strip().casefold() != "person":
        yield {"label": "ignore", "xyxy": _xyxy(entry["fbox"]), "ignore": True}
        return
    ignored = bool(int(entry.get("extra", {}).get("ignore", 0)))
    yield {
        "label": PERSON,
        "xyxy": _xyxy(entry["fbox"]),
        "visible_xyxy": _xyxy(entry.get("vbox", entry["fbox"])),
        "ignore": ignored,
        "person": person,
    }
    if "hbox" in entry:
        ignored = ignored or bool(int(entry.get("head_attr", {}).get("ignore", 0)))
        yield {"label": HEAD, "xyxy": _xyxy(entry["hbox"]), "ignore": ignored, "person": person}


def _xyxy(xywh: list[float]) -> list[float]:
    left, top, width, height = map(float, xywh)
    if not math.isfinite(left + top + width + height):
        raise ValueError(f"{xywh} is not a box")
    return [left, top, left + width, top + height]


SOURCE = Source(
    name="crowdhuman",
    title="CrowdHuman",
    kind="scene",
    load=load,
    expected='"annotation_train.odgt" and "annotation_val.odgt" with pictures named "<ID>.jpg"',
    published=19_370,
    homepage="https://www.crowdhuman.org/",
    terms="non-commercial research; no redistribution of the pictures",
    credit="Shao et al., 2018",
    keeps_official_split=True,
    checked="5 lines of labels, and 3 pictures",
)
