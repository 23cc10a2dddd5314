"""Miniature pedestrian datasets in their owners' layouts. Each function writes `count` samples into a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat

from curation.demo.drawing import Person, Random, pedestrian, street
from curation.demo.writing import save, write
from curation.sources import pa100k as pa100k_source
from curation.sources import peta as peta_source


def pa100k(folder: Path, count: int, random: Random) -> None:
    people = [Person.drawn(random) for _ in range(count)]
    names = np.array([[f"{number + 1:06}.jpg"] for number in range(count)], object)
    for (name,), person in zip(names, people, strict=True):
        save(folder / "release_data/release_data" / name, pedestrian(person, random))
    bands = pa100k_source.BANDS
    labels = [
        [x.gender == "female", *(low <= x.age <= high for low, high in bands.values()), True]
        for x in people
    ]
    content = {"attributes": np.array([[name] for name in ("Female", *bands, "Front")], object)}
    for split, rows in zip(
        ("train", "val", "test"),
        np.split(np.arange(count), [count * 4 // 6, count * 5 // 6]),
        strict=True,
    ):
        content |= {
            f"{split}_images_name": names[rows],
            f"{split}_label": np.array(labels, np.uint8)[rows],
        }
    savemat(folder / "annotation.mat", content)


def peta(folder: Path, count: int, random: Random) -> None:
    for subset, numbers in zip(
        ("CAVIAR4REID", "VIPeR"), np.array_split(range(count), 2), strict=True
    ):
        archive, people = folder / "PETA dataset" / subset / "archive", dict[str, Person]()
        for place in range(len(numbers)):
            person = people.setdefault(key := f"{place // 2:04}", Person.drawn(random))
            save(archive / f"{key}_{place % 2:03}.jpg", pedestrian(person, random))
        lines = (
            f"{key} hairShort {band} personal{person.gender.title()}"
            for key, person in people.items()
            for band, (low, high) in peta_source.BANDS.items()
            if low <= person.age <= high
        )
        write(archive / "Label.txt", *lines)


def crowdhuman(folder: Path, count: int, random: Random) -> None:
    for split, numbers in (("train", range(count * 3 // 4)), ("val", range(count * 3 // 4, count))):
        lines = []
        for number in numbers:
            pixels, people = street(random, people=int(random.integers(2, 5)))
            save(folder / f"Images/273271,{number:016x}.jpg", pixels)
            boxes: list[dict[str, Any]] = [
                {
                    "tag": "person",
                    "fbox": body,
                    "vbox": body,
                    "hbox": head,
                    "head_attr": {"ignore": 0},
                    "extra": {},
                }
                for body, head in people
            ]
            if number % 4 == 0:
                boxes.append(
                    {
                        "tag": "mask",
                        **dict.fromkeys(("fbox", "vbox", "hbox"), (0, 0, 30, 20)),
                        "extra": {"ignore": 1},
                    }
                )
            lines.append(json.dumps({"ID": f"273271,{number:016x}", "gtboxes": boxes}))
        write(folder / f"annotation_{split}.odgt", *lines)
