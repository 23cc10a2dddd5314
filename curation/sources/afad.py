"""AFAD and AFAD-Lite: the labels are the folders.

    AFAD-Full/22/111/475-0.jpg     age, gender, then the number of a photo or account and of a face in it
    AFAD-Full/AFAD-Full.txt        one such path a line

A base name is not unique, and its number is no person, but it is the best key there is for keeping rows together.
"""

import re
from collections.abc import Iterator

from curation.core.ages import MAX_AGE
from curation.core.formats.schema import Gender
from curation.core.images import is_image_name
from curation.sources.base import Download, File, Sample, Source
from curation.sources.tables.text import lines

GENDERS: dict[str, Gender] = {"111": "male", "112": "female"}

_PATH = re.compile(r"(?:^|.*/)(([0-9]{1,3})/(11[12])/(([^/-]+)[^/]*))\.\w+")


def load(download: Download) -> Iterator[Sample]:
    for file in download.images:
        yield _sample(file.path, file) or Sample(
            f"{file.folders[0]}/{file.stem}", file, bad_name=True
        )
    for listing in download.named(r"AFAD-(Full|Lite)\.txt"):
        for line in lines(listing):
            if is_image_name(path := line.strip().replace("\\", "/")) and (
                sample := _sample(path, None)
            ):
                yield sample


def _sample(path: str, file: File | None) -> Sample | None:
    parts = _PATH.fullmatch(path)
    if not parts or int(parts[2]) > MAX_AGE:
        return None
    return Sample(parts[1], file, age=int(parts[2]), gender=GENDERS[parts[3]], subject=parts[5])


SOURCE = Source(
    name="afad",
    title="AFAD",
    kind="face",
    load=load,
    expected='folders of AGE/GENDER, such as "AFAD-Full/22/111/475-0.jpg", or the parts "AFAD-Full.tar.xzaa" and on',
    published=165_501,
    homepage="https://afad-dataset.github.io/",
    terms="academic research",
    credit="Niu et al., 2016",
    aliases=("AFAD-Full", "AFAD-Lite"),
    subjects_are_people=False,
)
