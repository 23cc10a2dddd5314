"""The lists of samples that a review offers, each with the most suspect first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from curation.core.ages import MAX_AGE
from curation.core.formats.saved_shots import GUESSED_AGE, GUESSED_GENDER, TRACK
from curation.core.schema import FLAGS, REASONS
from curation.review.labels import label_text
from curation.steps.frames import USED, attribute

Label = Literal["age", "gender"]

_NO_TEXT = pl.lit(None, pl.String)
_WAS_READ = pl.col("width").is_not_null()
_IS_UNLABELLED = pl.col("excluded").is_in(["no_label", "bad_name"]) & _WAS_READ
IS_FOR_A_RUN = USED | _IS_UNLABELLED

_RUN_AGE = pl.col("age").round().clip(0, MAX_AGE).cast(pl.Int32)
_RUN_GENDER = (pl.col("female") >= 0.5).replace_strict({True: "female", False: "male"})
_LARGE_AGE_ERROR = 10  # years


@dataclass(frozen=True)
class Queue:
    name: str
    title: str
    hint: str
    items: pl.DataFrame
    """`sample_id`, `suggestion` and `reason`, in the order in which they are shown.

    Samples with the same `track`, if there is that column, are labelled together.
    """
    label: Label | None = None
    """The label in question. A sample stays in this queue when only its other label is changed."""


def finding_queues(samples: pl.DataFrame, audit: pl.DataFrame) -> Iterator[Queue]:
    """The suspects of each finding, which are the rows that the audit gives a reason for."""
    used = samples.filter(USED).select("sample_id")
    suspects = audit.drop_nulls("reason").join(used, on="sample_id", maintain_order="left")
    yield Queue(
        "not_a_face",
        "Not a face?",
        "Exclude what shows no face, and keep the rest.",
        _items(suspects.filter(finding="not_a_face")),
    )
    yield Queue(
        "gender",
        "Gender",
        "The picture suggests the other gender. Many of these labels are right.",
        _items(suspects.filter(finding="gender")),
        "gender",
    )
    yield Queue(
        "age",
        "Age",
        "The picture suggests another age. A suggestion is a guess, often years off.",
        _items(suspects.filter(finding="age")),
        "age",
    )


def run_queues(run: str, samples: pl.DataFrame, estimates: pl.DataFrame) -> Iterator[Queue]:
    """A run's worst errors. `estimates` has `sample_id`, `age` and `female`."""
    rows = samples.filter(USED).join(estimates, on="sample_id", maintain_order="left")
    hint = f"Where the run {run} is furthest from the label. Either may be wrong."

    female = pl.col("female")
    sureness = pl.max_horizontal(female, 1 - female)
    wrong = rows.filter(pl.col("gender") != _RUN_GENDER).sort(-sureness, "sample_id")
    percent = (100 * sureness).floor().cast(pl.Int32)
    wrong = wrong.with_columns(
        suggestion=_RUN_GENDER, reason=pl.format("The run is {}% sure", percent)
    )
    yield Queue("run_gender", "Run's gender errors", hint, _items(wrong), "gender")

    error = pl.max_horizontal(pl.col("age_min") - _RUN_AGE, _RUN_AGE - pl.col("age_max"))
    far = rows.filter(error >= _LARGE_AGE_ERROR).sort(-error, "sample_id")
    far = far.with_columns(
        suggestion=_RUN_AGE.cast(pl.String), reason=pl.format("The run is {} years off", error)
    )
    yield Queue("run_age", "Run's age errors", hint, _items(far), "age")


def conflict_queue(samples: pl.DataFrame, given: pl.DataFrame, audit: pl.DataFrame) -> Queue:
    """Photos that have lost a label because their copies disagree.

    Args:
        samples: The manifest's rows, with `photo`, which copies share.
        given: The labels that the sources give those rows that have copies.
        audit: It suggests the one among those labels that fits the picture best.
    """
    photos = (
        given.join(samples.select("sample_id", "photo"), on="sample_id", maintain_order="left")
        .group_by("photo")
        .agg(
            years=(pl.col("age_min").max() - pl.col("age_max").min()).fill_null(0).clip(0),
            genders_differ=pl.col("gender").drop_nulls().n_unique() > 1,
            labels=label_text()
            .unique(maintain_order=True)
            .head(4)
            .str.join("; ")
            .replace("", None),
        )
    )
    lost_age = (pl.col("years") > 0) & pl.col("age_min").is_null()
    lost_gender = pl.col("genders_differ") & pl.col("gender").is_null()
    lost_both = (pl.col("excluded") == "label_conflict") & _WAS_READ
    conflicts = (
        samples.join(photos, on="photo", how="left")
        .filter(lost_both | (USED & (lost_age | lost_gender)))
        .sort(~lost_gender, -pl.col("years"), "sample_id", nulls_last=True)
    )
    for label, is_lost in (("age", lost_age), ("gender", lost_gender)):
        suggested = audit.filter(finding=label).select("sample_id", "suggestion")
        conflicts = conflicts.join(suggested, on="sample_id", how="left", maintain_order="left")
        best = pl.when(is_lost).then("suggestion").alias(f"best_{label}")
        conflicts = conflicts.with_columns(best).drop("suggestion")
    best = pl.concat_str("best_age", "best_gender", separator=" ", ignore_nulls=True)
    conflicts = conflicts.with_columns(
        suggestion=best.replace("", None),
        reason=pl.format("Its copies say {}", "labels").fill_null("Its source gives two labels"),
    )
    return Queue(
        "conflicts",
        "Label conflicts",
        "Copies of these photos disagree, so the label was taken away. Type the right one.",
        _items(conflicts),
    )


def unlabelled_queues(samples: pl.DataFrame, estimates: pl.DataFrame | None) -> Iterator[Queue]:
    """Pictures that have no label: the tracks that `predict` saved, and all the others.

    The suggestion is a run's estimate if there are `estimates`, and else the table's guess.
    """
    track = pl.concat_str("subject_id", attribute(TRACK), separator="#")  # null without either
    rows = samples.filter(_IS_UNLABELLED).with_columns(track=track)
    if estimates is None:
        age = attribute(GUESSED_AGE).cast(pl.Float64, strict=False)
        female = attribute(GUESSED_GENDER).replace_strict({"female": 1, "male": 0}, default=None)
        rows = rows.with_columns(age=age, female=female)
    else:
        rows = rows.join(estimates, on="sample_id", maintain_order="left")
    guess = pl.concat_str(_RUN_AGE, _RUN_GENDER, separator=" ", ignore_nulls=True)
    suggestion = guess.replace("", None)

    tracks = rows.drop_nulls("track").with_columns(pl.col("age", "female").mean().over("track"))
    tracks = tracks.sort(pl.col("sample_id").min().over("track"), "sample_id").with_columns(
        suggestion=suggestion,
        reason=pl.format(
            "Track {}, picture {} of {}",
            attribute(TRACK),
            pl.int_range(1, pl.len() + 1).over("track"),
            pl.len().over("track"),
        ),
    )
    yield Queue(
        "tracks",
        "Unlabelled tracks",
        "A label is for the whole track, and X excludes one picture. After the arrow is a guess.",
        tracks.select("sample_id", "suggestion", "reason", "track"),
    )
    others = rows.filter(pl.col("track").is_null())
    yield Queue(
        "no_label",
        "Unlabelled",
        "These stay out of shards until they have an age or a gender.",
        _items(others.with_columns(suggestion=suggestion, reason=_NO_TEXT)),
    )


def other_queues(samples: pl.DataFrame) -> Iterator[Queue]:
    yield Queue(
        "excluded_not_a_face",
        "Excluded as no face",
        "These are excluded already. Keep brings one back.",
        _plain_items(samples.filter(excluded="not_a_face"), pl.lit(REASONS["not_a_face"])),
    )
    used = samples.filter(USED).select("sample_id", "flags")
    for flag in FLAGS:
        yield Queue(
            f"flag_{flag}",
            f"Flag: {flag}",
            "A flag excludes nothing by itself.",
            _plain_items(used.filter(pl.col("flags").list.contains(flag))),
        )
    yield Queue("all", "All used samples", "In the order of their ids.", _plain_items(used))


def _items(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("sample_id", "suggestion", "reason")


def _plain_items(rows: pl.DataFrame, reason: pl.Expr = _NO_TEXT) -> pl.DataFrame:
    return _items(rows.with_columns(suggestion=_NO_TEXT, reason=reason))
