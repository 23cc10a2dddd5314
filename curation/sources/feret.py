"""Color FERET: each picture in three sizes, and each person's gender and year of birth.

    colorferet/dvd1/data/images/00001/00001_930831_fa_a.ppm.bz2     subject, date, pose; also smaller/ and thumbnails/
    colorferet/dvd1/data/ground_truths/xml/subjects.xml             or name_value/00001/00001.txt

The age is the year of the photo less the year of birth. The owners guessed the latter, so it is good to a decade.
"""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from curation.core.ages import MAX_AGE
from curation.core.errors import DataError
from curation.sources.base import Download, File, LayoutError, Sample, Source
from curation.sources.tables.text import gender_word, lines

SIZES = ("thumbnails", "smaller")  # and then the full size

_NAME = re.compile(
    r"(?P<key>(?P<subject>\d{5})_(?P<year>\d\d)\d{4}_(?P<pose>[a-z]{2})(_[a-z])?)\..+",
    re.IGNORECASE,
)


def load(download: Download) -> Iterator[Sample]:
    people = _people(download)
    named = [(name, file) for file in download.images if (name := _NAME.fullmatch(file.name))]
    largest = {
        name["key"]: _size(file) for name, file in sorted(named, key=lambda pair: _size(pair[1]))
    }
    for name, file in named:
        if _size(file) < largest[name["key"]]:
            download.skip(file, "other_form")
            continue
        person = people.get(name["subject"], {})
        age = (
            1900 + int(name["year"]) - int(person["yob"])
            if person.get("yob", "").isdecimal()
            else -1
        )
        yield Sample(
            name["key"],
            file,
            age=age if 0 <= age <= MAX_AGE else None,
            gender=gender_word(person.get("gender", "")),
            subject=name["subject"],
            attributes={
                "pose": name["pose"].lower(),
                **({"race": person["race"]} if "race" in person else {}),
            },
        )


def _people(download: Download) -> dict[str, dict[str, str]]:
    people = {}
    for path in download.named(r"\d{5}\.txt"):
        fields = (line.partition("=") for line in lines(path) if "=" in line)
        people[path.stem] = {name.strip().lower(): value.strip() for name, _, value in fields}
    for path in download.named(r"subjects\.xml"):
        try:
            subjects = ElementTree.parse(path).iter(
                "Subject"
            )  # ElementTree never fetches the DTD that it names
        except (ElementTree.ParseError, ValueError) as error:
            raise DataError(f"{path} is not well-formed XML: {error}.") from error
        people |= {
            each.get("id", "")[-5:]: {fact.tag.lower(): fact.get("value", "") for fact in each}
            for each in subjects
        }
    if not people:
        raise LayoutError("no subjects.xml")
    return people


def _size(file: File) -> int:
    return SIZES.index(file.folders[1]) if file.folders[1] in SIZES else len(SIZES)


SOURCE = Source(
    name="feret",
    title="Color FERET",
    kind="face",
    load=load,
    expected='"colorferet/dvd1/data/images/00001/00001_930831_fa.ppm.bz2" with "ground_truths/xml/subjects.xml"',
    published=11_338,
    homepage="https://www.nist.gov/itl/products-and-services/color-feret-database",
    terms="research, on signed request; no redistribution",
    credit="NIST; Phillips et al., 1998",
    caveat="Ages are good to a decade.",
)
