"""From the header of one version of manifests, shards or a run's samples to that of the next.

Version 2 of each format carries a checksum. In version 3, ledgers and removals hold descriptors,
no pseudonym is the hash of a name, and shards declare their labels.
"""

from typing import Any

from curation.core.labels import AGE, GENDER

Header = dict[str, Any]

# Version 1 records no origins. These are the datasets of its time.
_NUMBERED = "aafd adience afad appa-real crowdhuman feret fgnet pa100k peta utkface"
_ORIGINS = {
    **dict.fromkeys(_NUMBERED.split(), "public"),
    **dict.fromkeys(("agedb", "kanface"), "public_figures"),
}
WITHOUT_A_HEADER = '{"format_version": 1}'


def needs_a_checksum(stored: Header) -> bool:
    return bool(stored.get("format_version", 1) != 1)


def unchanged(header: Header) -> Header:
    return header


def manifest_to_2(header: Header) -> Header:
    return {"name": None, **header, "is_sealed": False}


def shards_to_2(header: Header) -> Header:
    stages = (label.partition(" ") for label in header["provenance"]["after"])
    origins = {name: _ORIGINS.get(name, "own") for stage, _, name in stages if stage == "ingest"}
    return {**header, "origins": origins, "names": "plain"}


def shards_to_3(header: Header) -> Header:
    # Removing rows from shards of version 1 left them without origins under a header of version 2.
    if not header.get("origins"):
        header = shards_to_2(header)
    return with_two_labels({"names": "hashed", **header})


def with_two_labels(header: Header) -> Header:
    return {**header, "labels": [AGE.stored(), GENDER.stored()]}


def samples_to_3(header: Header) -> Header:
    return {"origins": _ORIGINS | header.get("origins", {}), "names": "hashed"}
