"""Miniature pedestrian datasets in their owners' layouts. Each function writes `count` samples.

Nothing here is imported from the loaders, so that a loader's mistake shows in its tests.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from curation.demo.drawing import Person, Random, Rectangle, pedestrian, street
from curation.demo.writing import save, save_matlab, write

# The oldest age of each of PETA's bands.
_PETA_BANDS = {"Less15": 15, "Less30": 30, "Less45": 45, "Less60": 60, "Larger60": 120}


def _walker(random: Random) -> Person:
    """Half of them carry a backpack, and a third wear a hat."""
    person = Person.drawn(random)
    return replace(person, backpack=person.age % 2 == 0, hat=person.age % 3 == 0)


def pa100k(folder: Path, count: int, random: Random) -> None:
    people = [_walker(random) for _ in range(count)]
    names = np.array([[f"{number + 1:06}.jpg"] for number in range(count)], object)
    labels = []
    for (name,), person in zip(names, people, strict=True):
        save(folder / "release_data/release_data" / name, pedestrian(person, random))
        age = person.age
        bands = [age < 18, 18 <= age <= 60, age > 60]
        labels.append([person.gender == "female", *bands, True, person.backpack, person.hat])
    attributes = ("Female", "AgeLess18", "Age18-60", "AgeOver60", "Front", "Backpack", "Hat")
    content = {"attributes": np.array([[name] for name in attributes], object)}
    parts = np.split(np.arange(count), [count * 4 // 6, count * 5 // 6])
    for split, rows in zip(("train", "val", "test"), parts, strict=True):
        content[f"{split}_images_name"] = names[rows]
        content[f"{split}_label"] = np.array(labels, np.uint8)[rows]
    save_matlab(folder / "annotation.mat", content)


def peta(folder: Path, count: int, random: Random) -> None:
    for subset, size in (("CAVIAR4REID", count - count // 2), ("VIPeR", count // 2)):
        archive = folder / "PETA dataset" / subset / "archive"
        people: dict[str, Person] = {}
        for number in range(size):
            key = f"{number // 2:04}"
            person = people.setdefault(key, _walker(random))
            save(archive / f"{key}_{number % 2:03}.jpg", pedestrian(person, random))
        lines = []
        for key, person in people.items():
            band = next(name for name, oldest in _PETA_BANDS.items() if person.age <= oldest)
            tokens = [
                f"personal{band}",
                f"personal{person.gender.title()}",
                "carryingBackpack" if person.backpack else "carryingNothing",
                "accessoryHat" if person.hat else "accessoryNothing",
            ]
            lines.append(" ".join([key, "hairShort", *tokens]))
        write(archive / "Label.txt", *lines)


def market1501(folder: Path, count: int, random: Random) -> None:
    """Also a false detection."""
    root = folder / "Market-1501-v15.09.15"
    people: dict[str, dict[str, Person]] = {"train": {}, "test": {}}
    for number in range(count):
        subject = number // 2 + 1
        split = "train" if subject % 2 else "test"
        key = f"{subject:04}"
        person = people[split].setdefault(key, _walker(random))
        name = f"{key}_c{number % 2 + 1}s1_{number:06}_01.jpg"
        save(root / f"bounding_box_{split}" / name, pedestrian(person, random))
    nobody, _ = street(random, people=0, height=128, width=64)
    save(root / "bounding_box_test/-1_c1s1_000000_01.jpg", nobody)
    splits = {
        split: {
            "age": [3] * len(members),
            "gender": [1 if person.gender == "male" else 2 for person in members.values()],
            "backpack": [1 + person.backpack for person in members.values()],
            "hat": [1 + person.hat for person in members.values()],
            "image_index": np.array(list(members), object),
        }
        for split, members in people.items()
    }
    save_matlab(folder / "market_attribute.mat", {"market_attribute": splits})


def crowdhuman(folder: Path, count: int, random: Random) -> None:
    first_val = count * 3 // 4
    for split, numbers in (("train", range(first_val)), ("val", range(first_val, count))):
        lines = []
        for number in numbers:
            name = f"273271,{number:016x}"
            pixels, people = street(random, people=int(random.integers(2, 5)))
            save(folder / f"Images/{name}.jpg", pixels)
            boxes = [_crowdhuman_person(body, head) for body, head in people]
            if number % 4 == 0:
                region = dict.fromkeys(("fbox", "vbox", "hbox"), (0, 0, 30, 20))
                boxes.append({"tag": "mask", **region, "extra": {"ignore": 1}})
            lines.append(json.dumps({"ID": name, "gtboxes": boxes}))
        write(folder / f"annotation_{split}.odgt", *lines)


def _crowdhuman_person(body: Rectangle, head: Rectangle) -> dict[str, Any]:
    return {
        "tag": "person",
        "fbox": body,
        "vbox": body,
        "hbox": head,
        "head_attr": {"ignore": 0},
        "extra": {},
    }
