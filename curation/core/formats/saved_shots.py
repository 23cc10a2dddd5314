"""The tables of `predict --save-faces` and `--save-bodies`, which `ingest` and `review` know."""

from typing import Literal

ShotKind = Literal["face", "body"]
FOLDERS: dict[ShotKind, str] = {"face": "faces", "body": "bodies"}  # in predict's output folder

TRACK = "track"
GUESSED_AGE = "guess_age"
GUESSED_GENDER = "guess_gender"


def columns_of(kind: ShotKind) -> tuple[str, ...]:
    """Ingest reads the first four and the box. The rest are attributes, so no guess is a label."""
    return (
        *("path", "subject", "age", "gender"),
        *(GUESSED_AGE, "guess_age_low", "guess_age_high", GUESSED_GENDER),
        *("input", TRACK, "frame", "time"),
        *(f"{kind}_{edge}" for edge in ("x_min", "y_min", "x_max", "y_max")),
    )
