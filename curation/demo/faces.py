"""Miniature face datasets in their owners' layouts. Each function writes `count` samples into a folder."""

import bz2
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from curation.core.vision.framing import resize
from curation.demo.drawing import Person, Random, portrait
from curation.demo.writing import save, write
from curation.sources import aafd as aafd_source
from curation.sources import adience as adience_source
from curation.sources import fgnet as fgnet_source


def utkface(folder: Path, count: int, random: Random) -> None:
    """Besides the samples: four copies of the first four, a truncated file, a name with no gender, and litter."""

    def path(age: int, person: Person, number: int) -> Path:
        return (
            folder
            / f"UTKFace/{age}_{int(person.gender == 'female')}_{number % 5}_2017{number:013}.jpg.chip.jpg"
        )

    for number in range(count):
        person = Person.drawn(random)
        pixels, _ = portrait(person, random)
        save(path(person.age, person, number), pixels)
        if number < 4:
            copy = (pixels, pixels[:, ::-1], resize(pixels, 64, 64), pixels)[number]
            save(
                path(person.age + (0, 2, 1, 30)[number], person, count + number),
                copy,
                quality=(90, 90, 90, 70)[number],
            )
    damaged = path(30, Person(30, "male"), count + 4)
    write(damaged, save(damaged, portrait(Person(30, "male"), random)[0]).read_bytes()[:900])
    save(
        folder / "UTKFace/61_1_20170109142408075.jpg.chip.jpg",
        portrait(Person(61, "female"), random)[0],
    )
    write(folder / "UTKFace/Thumbs.db", "litter")


def fgnet(folder: Path, count: int, random: Random) -> None:
    for number in range(count):
        subject, age = number // 4 + 1, number % 4 * 11 + number // 4 % 9
        pixels, landmarks = portrait(Person(age, "male"), random, margin=0.5)
        save(folder / f"FGNET/images/{subject:03}A{age:02}.JPG", pixels)
        points = [f"{x:.2f} {y:.2f}" for x, y in _points(landmarks, 68, fgnet_source.FIVE_POINTS)]
        write(
            folder / f"FGNET/points/{subject:03}a{age:02}.pts",
            "version: 1",
            "n_points: 68",
            "{",
            *points,
            "}",
        )


def agedb(folder: Path, count: int, random: Random) -> None:
    for number in range(count):
        person = Person(Person.drawn(random).age, "female" if number // 3 % 2 else "male")
        name = f"{number}_Drawing{number // 3}_{person.age}_{person.gender[0]}.jpg"
        save(folder / "AgeDB" / name, portrait(person, random)[0])


def kanface(folder: Path, count: int, random: Random) -> None:
    rows = ["path,gender"]
    for number in range(count):
        person = Person(Person.drawn(random).age, "female" if number // 2 % 2 else "male")
        name = f"images/static_db/Sketch{number // 2}_{person.age}({number}).png"
        save(folder / "KANFace" / name, portrait(person, random)[0])
        rows.append(f"{name},{person.gender}")
    write(folder / "KANFace/labels.csv", *rows)


def appa_real(folder: Path, count: int, random: Random) -> None:
    for split, numbers in zip(
        ("train", "valid", "test"), np.array_split(range(count), 3), strict=True
    ):
        ages, genders = (
            ["file_name,num_ratings,apparent_age_avg,apparent_age_std,real_age"],
            ["file,gender,race"],
        )
        for number in numbers:
            person, name = Person.drawn(random), f"{number:06}.jpg"
            pixels, _ = portrait(person, random, margin=0.4)
            save(
                folder / "appa-real-release" / split / name,
                np.pad(pixels, ((0, 40), (20, 20), (0, 0))),
            )
            save(folder / "appa-real-release" / split / f"{name}_face.jpg", pixels)
            ages.append(f"{name},30,{person.age + 1.5},3.1,{person.age}")
            genders.append(f"{name},{person.gender},")
        write(folder / f"appa-real-release/gt_avg_{split}.csv", *ages)
        write(folder / f"allcategories_trainvalidtest_split/allcategories_{split}.csv", *genders)


def aafd(folder: Path, count: int, random: Random) -> None:
    root, listed = folder / "All-Age-Faces Dataset", []
    for number in range(count):
        person = Person.drawn(random)
        male = person.gender == "male"
        name = f"{number + male * (aafd_source.LAST_FEMALE + 1):05}A{person.age:02}"
        pixels, landmarks = portrait(person, random, margin=0.3)
        save(root / f"original images/{name}.jpg", pixels)
        save(root / f"aglined faces/{name}.jpg", pixels[10:-10, 16:-16])
        points = _points(landmarks, 49, aafd_source.FIVE_POINTS)
        write(root / f"key points/{name}.txt", *(f"{x:.2f} {y:.2f}" for x, y in points))
        listed.append(f"{name}.jpg {int(male)}")
    write(root / "image sets/train.txt", *listed[::2])
    write(root / "image sets/val.txt", *listed[1::2])


def afad(folder: Path, count: int, random: Random) -> None:
    listed = []
    for number in range(count):
        person = Person(int(random.integers(18, 36)), Person.drawn(random).gender)
        listed.append(
            f"./{person.age}/{111 if person.gender == 'male' else 112}/{number // 2}-{number % 2}.jpg"
        )
        save(folder / "AFAD-Full" / listed[-1], portrait(person, random)[0])
    write(folder / "AFAD-Full/AFAD-Full.txt", *listed, "./20/111/Thumbs.db")


def adience(folder: Path, count: int, random: Random) -> None:
    bands = [(0, 2), (4, 6), (8, 12), (15, 20), (25, 32), (38, 43), (48, 53), (60, 100)]
    folds = [["user_id\toriginal_image\tface_id\tage\tgender"] for _ in range(5)]
    for number in range(count):
        album, band = f"{number // 2}@N00", bands[number % len(bands)]
        person = Person(band[0] + 1, Person.drawn(random).gender)
        pixels, landmarks = portrait(person, random, margin=0.5)
        save(folder / f"faces/{album}/coarse_tilt_aligned_face.{number}.{number}_o.jpg", pixels)
        points = (
            f"0,0,0,0,{x:.2f},{y:.2f}"
            for x, y in _points(landmarks, 68, adience_source.FIVE_POINTS)
        )
        write(
            folder / f"faces/{album}/landmarks.{number}.{number}_o.txt",
            "70,0",
            "x,y,dx,dy,x_c,y_c",
            *points,
        )
        folds[number // 2 % 5].append(
            f"{album}\t{number}_o.jpg\t{number}\t{band}\t{person.gender[0]}"
        )
    for fold, rows in enumerate(folds):
        write(folder / f"fold_{fold}_data.txt", *rows)


def feret(folder: Path, count: int, random: Random) -> None:
    root, subjects = folder / "colorferet/dvd1/data", dict[str, Person]()
    for number in range(count):
        subject = f"{number // 2 + 1:05}"
        person = subjects.setdefault(subject, Person.drawn(random))
        pixels, _ = portrait(person, random)
        for size, picture in (("images", pixels), ("thumbnails", resize(pixels, 32, 32))):
            Image.fromarray(picture).save(ppm := BytesIO(), "ppm")
            write(
                root / f"{size}/{subject}/{subject}_940128_f{'ab'[number % 2]}.ppm.bz2",
                bz2.compress(ppm.getvalue()),
            )
    entries = (
        f'<Subject id="cfrS{subject}"><Gender value="{person.gender.title()}"/>'
        f'<YOB value="{1994 - person.age}"/></Subject>'
        for subject, person in subjects.items()
    )
    write(root / "ground_truths/xml/subjects.xml", "<Subjects>", *entries, "</Subjects>")


def own(folder: Path, count: int, random: Random) -> None:
    """A user's pictures, with `labels.csv`."""
    rows = ["path,age,gender,subject"]
    for number in range(count):
        person = Person.drawn(random)
        save(folder / f"photos/{number}.jpg", portrait(person, random)[0])
        rows.append(f"photos/{number}.jpg,{person.age},{person.gender},visitor {number}")
    write(folder / "labels.csv", *rows)


def _points(
    landmarks: NDArray[np.float64], count: int, five: Sequence[Sequence[int]]
) -> NDArray[np.float64]:
    points = np.tile(landmarks.mean(axis=0), (count, 1))
    for landmark, group in zip(landmarks, five, strict=True):
        points[list(group)] = landmark
    return points
