"""Miniature face datasets in their owners' layouts. Each function writes `count` samples.

Nothing here is imported from the loaders, so that a loader's mistake shows in its tests.
"""

import bz2
from collections.abc import Sequence
from datetime import date
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from curation.core.schema import Gender
from curation.core.vision.framing import resize
from curation.demo.drawing import Person, Random, portrait
from curation.demo.writing import save, save_matlab, write

# Which of a landmark file's points, counted from 0, lie on the left eye, the right eye, the tip of
# the nose, and the left and right corners of the mouth.
_FGNET_POINTS = ([31], [36], [67], [48], [54])
_AAF_POINTS = ([19, 20, 21, 22, 23, 24], [25, 26, 27, 28, 29, 30], [13], [31], [37])
_ADIENCE_POINTS = ([9, 10, 11, 12, 13, 14], [20, 21, 22, 23, 24, 25], [5], [34], [40])
_AAF_FIRST_MALE = 7381


def utkface(folder: Path, count: int, random: Random) -> None:
    """Also copies of the first four, a truncated file, a name with no gender, and litter."""

    def path(age: int, person: Person, number: int) -> Path:
        gender = int(person.gender == "female")
        return folder / f"UTKFace/{age}_{gender}_{number % 5}_2017{number:013}.jpg.chip.jpg"

    for number in range(count):
        person = Person.drawn(random)
        pixels, _ = portrait(person, random)
        save(path(person.age, person, number), pixels)
        if number < 4:
            copy, years_older, quality = (
                (pixels, 0, 90),
                (pixels[:, ::-1], 2, 90),
                (resize(pixels, 64, 64), 1, 90),
                (pixels, 30, 70),
            )[number]
            save(path(person.age + years_older, person, count + number), copy, quality)
    man = Person(30, "male")
    truncated = save(path(man.age, man, count + 4), portrait(man, random)[0])
    write(truncated, truncated.read_bytes()[:900])
    pixels, _ = portrait(Person(61, "female"), random)
    save(folder / "UTKFace/61_1_20170109142408075.jpg.chip.jpg", pixels)
    write(folder / "UTKFace/Thumbs.db", "litter")


def fgnet(folder: Path, count: int, random: Random) -> None:
    for number in range(count):
        subject = number // 4 + 1
        age = number % 4 * 11 + number // 4 % 9
        pixels, landmarks = portrait(Person(age, "male"), random, margin=0.5)
        save(folder / f"FGNET/images/{subject:03}A{age:02}.JPG", pixels)
        points = [f"{x:.2f} {y:.2f}" for x, y in _points(landmarks, 68, _FGNET_POINTS)]
        lines = ["version: 1", "n_points: 68", "{", *points, "}"]
        write(folder / f"FGNET/points/{subject:03}a{age:02}.pts", *lines)


def agedb(folder: Path, count: int, random: Random) -> None:
    for number in range(count):
        subject = number // 3
        person = Person(Person.drawn(random).age, _gender_of(subject))
        name = f"{number}_Drawing{subject}_{person.age}_{person.gender[0]}.jpg"
        save(folder / "AgeDB" / name, portrait(person, random)[0])


def kanface(folder: Path, count: int, random: Random) -> None:
    rows = ["path,gender"]
    for number in range(count):
        subject = number // 2
        person = Person(Person.drawn(random).age, _gender_of(subject))
        name = f"images/static_db/Sketch{subject}_{person.age}({number}).png"
        save(folder / "KANFace" / name, portrait(person, random)[0])
        rows.append(f"{name},{person.gender}")
    write(folder / "KANFace/labels.csv", *rows)


def appa_real(folder: Path, count: int, random: Random) -> None:
    root = folder / "appa-real-release"
    thirds = np.array_split(range(count), 3)
    for split, numbers in zip(("train", "valid", "test"), thirds, strict=True):
        ages = ["file_name,num_ratings,apparent_age_avg,apparent_age_std,real_age"]
        genders = ["file,gender,race"]
        for number in numbers:
            person = Person.drawn(random)
            name = f"{number:06}.jpg"
            pixels, _ = portrait(person, random, margin=0.4)
            save(root / split / name, np.pad(pixels, ((0, 40), (20, 20), (0, 0))))
            save(root / split / f"{name}_face.jpg", pixels)
            ages.append(f"{name},30,{person.age + 1.5},3.1,{person.age}")
            genders.append(f"{name},{person.gender},")
        write(root / f"gt_avg_{split}.csv", *ages)
        write(folder / f"allcategories_trainvalidtest_split/allcategories_{split}.csv", *genders)


def aafd(folder: Path, count: int, random: Random) -> None:
    root = folder / "All-Age-Faces Dataset"
    listed = []
    for number in range(count):
        person = Person.drawn(random)
        is_male = person.gender == "male"
        serial = number + _AAF_FIRST_MALE if is_male else number
        name = f"{serial:05}A{person.age:02}"
        pixels, landmarks = portrait(person, random, margin=0.3)
        save(root / f"original images/{name}.jpg", pixels)
        save(root / f"aglined faces/{name}.jpg", pixels[10:-10, 16:-16])
        points = [f"{x:.2f} {y:.2f}" for x, y in _points(landmarks, 49, _AAF_POINTS)]
        write(root / f"key points/{name}.txt", *points)
        listed.append(f"{name}.jpg {int(is_male)}")
    write(root / "image sets/train.txt", *listed[::2])
    write(root / "image sets/val.txt", *listed[1::2])


def afad(folder: Path, count: int, random: Random) -> None:
    listed = []
    for number in range(count):
        person = Person(int(random.integers(18, 36)), Person.drawn(random).gender)
        gender = 111 if person.gender == "male" else 112
        name = f"./{person.age}/{gender}/{number // 2}-{number % 2}.jpg"
        save(folder / "AFAD-Full" / name, portrait(person, random)[0])
        listed.append(name)
    write(folder / "AFAD-Full/AFAD-Full.txt", *listed, "./20/111/Thumbs.db")


def adience(folder: Path, count: int, random: Random) -> None:
    bands = [(0, 2), (4, 6), (8, 12), (15, 20), (25, 32), (38, 43), (48, 53), (60, 100)]
    folds = [["user_id\toriginal_image\tface_id\tage\tgender"] for _ in range(5)]
    for number in range(count):
        album = f"{number // 2}@N00"
        band = bands[number % len(bands)]
        person = Person(band[0] + 1, Person.drawn(random).gender)
        pixels, landmarks = portrait(person, random, margin=0.5)
        save(folder / f"faces/{album}/coarse_tilt_aligned_face.{number}.{number}_o.jpg", pixels)
        points = [f"0,0,0,0,{x:.2f},{y:.2f}" for x, y in _points(landmarks, 68, _ADIENCE_POINTS)]
        lines = ["70,0", "x,y,dx,dy,x_c,y_c", *points]
        write(folder / f"faces/{album}/landmarks.{number}.{number}_o.txt", *lines)
        row = f"{album}\t{number}_o.jpg\t{number}\t{band}\t{person.gender[0]}"
        folds[number // 2 % len(folds)].append(row)
    for fold, rows in enumerate(folds):
        write(folder / f"fold_{fold}_data.txt", *rows)


def feret(folder: Path, count: int, random: Random) -> None:
    root = folder / "colorferet/dvd1/data"
    subjects: dict[str, Person] = {}
    for number in range(count):
        subject = f"{number // 2 + 1:05}"
        person = subjects.setdefault(subject, Person.drawn(random))
        pose = ("fa", "fb")[number % 2]
        pixels, _ = portrait(person, random)
        for size, picture in (("images", pixels), ("thumbnails", resize(pixels, 32, 32))):
            ppm = BytesIO()
            Image.fromarray(picture).save(ppm, "ppm")
            path = root / f"{size}/{subject}/{subject}_940128_{pose}.ppm.bz2"
            write(path, bz2.compress(ppm.getvalue()))
    entries = [
        f'<Subject id="cfrS{subject}"><Gender value="{person.gender.title()}"/>'
        f'<YOB value="{1994 - person.age}"/></Subject>'
        for subject, person in subjects.items()
    ]
    write(root / "ground_truths/xml/subjects.xml", "<Subjects>", *entries, "</Subjects>")


def fairface(folder: Path, count: int, random: Random) -> None:
    bands = {1: "0-2", 6: "3-9", 12: "10-19", 25: "20-29", 45: "40-49", 80: "more than 70"}
    ages = list(bands)
    for split, size in (("train", count - count // 4), ("val", count // 4)):
        rows = ["file,age,gender,race,service_test"]
        for number in range(1, size + 1):
            person = Person(ages[number % len(ages)], Person.drawn(random).gender)
            name = f"{split}/{number}.jpg"
            pixels, _ = portrait(person, random, margin=0.035)
            save(folder / name, resize(pixels, 224, 224))
            rows.append(f"{name},{bands[person.age]},{person.gender.title()},,True")
        write(folder / f"fairface_label_{split}.csv", *rows)


def imdb_wiki(folder: Path, count: int, random: Random) -> None:
    """Also a row that has no face."""
    people = [Person.drawn(random) for _ in range(count + 1)]
    births = [date(2010 - person.age, 3, 1) for person in people]
    paths = [f"{number % 3:02}/{number}_{born}_2010.jpg" for number, born in enumerate(births)]
    for person, path in zip(people, paths, strict=True):
        save(folder / "wiki_crop" / path, portrait(person, random)[0])
    columns = {
        "dob": [born.toordinal() + 366 for born in births],
        "photo_taken": np.full(len(people), 2010, np.uint16),
        "full_path": np.array(paths, object),
        "gender": [float(person.gender == "male") for person in people],
        "name": np.array([f"Cartoon {number}" for number in range(len(people))], object),
        "face_score": [4.0] * count + [-np.inf],
        "second_face_score": np.full(len(people), np.nan),
    }
    save_matlab(folder / "wiki_crop/wiki.mat", {"wiki": columns})


def cacd(folder: Path, count: int, random: Random) -> None:
    for number in range(count):
        subject = number // 2
        person = Person(int(random.integers(14, 63)), _gender_of(subject))
        name = f"{person.age}_Doodle_No{subject}_{number % 2 + 1:04}.jpg"
        save(folder / "CACD2000" / name, portrait(person, random)[0])


def morph(folder: Path, count: int, random: Random) -> None:
    for number in range(count):
        subject = number // 2
        person = Person(int(random.integers(16, 78)), _gender_of(subject))
        name = f"{subject:06}_{number % 2:02}{person.gender[0].upper()}{person.age}.JPG"
        save(folder / "Album2" / name, portrait(person, random)[0])


def own(folder: Path, count: int, random: Random) -> None:
    """A user's pictures, with `labels.csv`."""
    rows = ["path,age,gender,subject"]
    for number in range(count):
        person = Person.drawn(random)
        save(folder / f"photos/{number}.jpg", portrait(person, random)[0])
        rows.append(f"photos/{number}.jpg,{person.age},{person.gender},visitor {number}")
    write(folder / "labels.csv", *rows)


def _gender_of(subject: int) -> Gender:
    return "female" if subject % 2 else "male"


def _points(
    landmarks: NDArray[np.float64], count: int, groups: Sequence[list[int]]
) -> NDArray[np.float64]:
    """`count` points: those of each group on its landmark, and the rest in the face's middle."""
    points = np.tile(landmarks.mean(axis=0), (count, 1))
    for landmark, group in zip(landmarks, groups, strict=True):
        points[group] = landmark
    return points
