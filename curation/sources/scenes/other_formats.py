"""Naming the format of label files that the chosen reader finds nothing in."""

import re
from pathlib import Path

from curation.core.errors import DataError
from curation.sources.base import Download, LayoutError

_FILES_TRIED = 50
_BYTES_TRIED = 2**16
_LABELME = 'Convert the labels to COCO, as with labelme2coco, and use "curate ingest coco".'
# What a file's start looks like, what it then is, and what to do. The first that fits counts.
_FORMATS = (
    (
        rb"(?s)<annotations\b.*<(image|track|meta)\b",
        "CVAT's own XML format, which curate does not read",
        'Export the task from CVAT as "COCO 1.0", and use "curate ingest coco".',
    ),
    (rb"(?s)<annotation\b.*<pt>", "LabelMe's XML format, which curate does not read", _LABELME),
    (rb'"shapes"\s*:', "LabelMe's JSON format, which curate does not read", _LABELME),
    (
        rb'"(from_name|annotation_id)"\s*:',
        "Label Studio's own JSON format, which curate does not read",
        'Export the project as "COCO", and use "curate ingest coco".',
    ),
)


def refuse_other_format(path: Path) -> None:
    """Stop if this label file is in a known format that has no reader."""
    with path.open("rb") as file:
        start = file.read(_BYTES_TRIED)
    for pattern, name, advice in _FORMATS:
        if re.search(pattern, start):
            raise DataError(f"{path} is in {name}. {advice}")


def lack_of(what: str, download: Download) -> LayoutError:
    """The error for a download without the reader's label files, unless it has another format's."""
    for path in download.named(r".*\.(xml|json)")[:_FILES_TRIED]:
        refuse_other_format(path)
    return LayoutError(what)
