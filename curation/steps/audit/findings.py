"""The audit: each used sample's score for each finding, and remarks on whole sources."""

from dataclasses import dataclass

import polars as pl
from threadpoolctl import threadpool_limits

from curation.core.schema import Kind
from curation.sources import registry
from curation.steps.audit import faces, relatives, remarks
from curation.steps.audit.opinions import MIN_TEACHERS, SIGN, opinions
from curation.steps.audit.remarks import Remark
from curation.steps.audit.table import AUDIT
from curation.steps.embeddings import Embedded
from curation.steps.frames import USED

SUSPECT_GENDER = 2.0  # log odds; 88%
SUSPECT_AGE = 1.0  # log odds; 73%
_SUSPECT_FACELESSNESS = 0.3
_WEAK_DETECTION = 0.5
_USUAL_DETECTION = 0.9  # for the pictures that the detector was not asked about

_NO_OPINION = {
    "face": "No face was embedded, as the pool is split with --no-people",
    "body": "Bodies are not embedded",
}


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    pool: pl.DataFrame
    given: pl.DataFrame
    """The sources' rows, with their labels as given."""
    pairs: pl.DataFrame
    """Copies, near shots and pairs that show one person."""
    embedded: Embedded | None = None
    """Of the pool's used rows, in their order."""
    signs: pl.DataFrame | None = None
    """Rows of `faces.SIGNS`."""
    estimates: pl.DataFrame | None = None
    """A run's `age` and `female` for the pool's used rows, in their order."""


def audit(evidence: Evidence) -> tuple[pl.DataFrame, list[str]]:
    """The rows of `AUDIT`, each finding's most suspect first, and the remarks as lines of text."""
    used = evidence.pool.filter(USED)
    copies = relatives.copies_labels(evidence.given, evidence.pairs)
    # Threads would change the order of the sums, and with it the scores.
    with threadpool_limits(1, user_api="blas"):
        found = _remarks(evidence, used, copies)
        doubted = {
            label: {remark.source for remark in found if remark.doubts == label}
            for label in ("gender", "age")
        }
        seen = opinions(used, evidence.embedded, evidence.estimates, doubted)
    albums = [name for name, source in registry().items() if not source.subjects_are_people]
    cases = relatives.against(evidence.pool, evidence.pairs, ~pl.col("source").is_in(albums))
    rows = used.hstack(seen).join(cases, on="sample_id", maintain_order="left")

    parts = {
        "not_a_face": _faceless(used, evidence.signs),
        "gender": _genders(rows, copies),
        "age": _ages(rows, copies),
    }
    ranked = pl.concat(
        part.with_columns(pl.col("score").round(3), finding=pl.lit(finding))
        .select(AUDIT.names)
        .cast(pl.Schema(AUDIT))
        .sort("score", "sample_id", descending=[True, False])
        for finding, part in parts.items()
    )
    found.sort(key=lambda remark: remark.source)
    lines = [f"{remark.source}: {remark.text}." for remark in found]
    return ranked, lines + _limits(evidence, rows)


def _remarks(evidence: Evidence, used: pl.DataFrame, copies: pl.DataFrame) -> list[Remark]:
    found = [*remarks.heaped_ages(evidence.given), *remarks.noise_of_copies(copies)]
    if evidence.embedded is not None:
        found += remarks.against_other_sources(used, evidence.embedded)
    if evidence.estimates is not None:
        found += remarks.against_run(used, evidence.estimates)
    return found


def _limits(evidence: Evidence, rows: pl.DataFrame) -> list[str]:
    """What the audit could not do, so that no suspects is not taken for no faults."""
    if evidence.embedded is None and evidence.estimates is None:
        return [
            f"{_NO_OPINION[evidence.kind]}, so only related photos were compared. "
            "Add a trained model's opinion with --run RUN."
        ]
    limits = [
        f"No model judged the {label}s: that takes {MIN_TEACHERS} used rows with {needs}, "
        "or a run that estimates it."
        for label, column, opinion, needs in (
            ("gender", "gender", "female", "a gender, of both genders"),
            ("age", "age_min", "far", "an age"),
        )
        if rows[column].count() and not rows[opinion].count()
    ]
    for column, opinion, doubt in (
        ("gender", "female", "genders of {} are swapped"),
        ("age_min", "far", "ages of {} are shifted"),
    ):
        if evidence.estimates is None and rows[opinion].count():
            first = remarks.by_authority(rows.drop_nulls(column))[0]
            limits.append(f"Whether all the {doubt.format(first)}, only --run RUN can tell.")
    return limits


def _faceless(used: pl.DataFrame, signs: pl.DataFrame | None) -> pl.DataFrame:
    if signs is None:
        return pl.DataFrame(schema=pl.Schema(AUDIT))
    facelessness = pl.col("facelessness")
    detection = pl.col("detection")
    reason = (
        pl.when(detection < _WEAK_DETECTION)
        .then(pl.lit("The detector finds no face"))
        .when((detection < faces.CLEAR_DETECTION) & (facelessness >= _SUSPECT_FACELESSNESS))
        .then(pl.lit("The detector is unsure, and the embedder too"))
        .when(facelessness >= faces.SURELY_FACELESS)
        .then(pl.lit("The embedder sees no face, but the detector does"))
    )
    return signs.join(used, on="sample_id", how="semi").select(
        "sample_id",
        score=facelessness + _USUAL_DETECTION - detection.fill_null(_USUAL_DETECTION),
        suggestion=pl.lit("exclude"),
        reason=reason,
    )


def _genders(rows: pl.DataFrame, copies: pl.DataFrame) -> pl.DataFrame:
    against = -SIGN * pl.col("female")
    score = against.fill_null(0) + pl.col("gender_against").fill_null(0)
    other = pl.col("gender").replace_strict({"female": "male", "male": "female"})
    percent = (100 / (1 + (-against).exp())).floor().clip(0, 99).cast(pl.Int32)
    looks = pl.when(against > 0).then(pl.format("Looks {} ({}%)", other, percent))
    judged = rows.drop_nulls("gender").filter(_any_of("female", "gender_against"))
    judged = judged.select(
        "sample_id",
        score=score,
        suggestion=other,
        reason=pl.when(score >= SUSPECT_GENDER).then(_sentences(looks, "gender_case")),
    )
    disputed = _with_copies(rows.filter(pl.col("gender").is_null()), copies, "gender")
    disputed = disputed.select(
        "sample_id",
        score=pl.lit(SUSPECT_GENDER),
        suggestion=(pl.col("female") > 0).replace_strict({True: "female", False: "male"}),
        reason=pl.lit("Its copies have both genders"),
    )
    return pl.concat([judged, disputed], how="vertical_relaxed")


def _ages(rows: pl.DataFrame, copies: pl.DataFrame) -> pl.DataFrame:
    score = pl.col("far").fill_null(0) + pl.col("age_against").fill_null(0)
    likely = pl.col("likely_age").cast(pl.Int32)
    looks = pl.format("Looks about {}", likely)
    judged = rows.drop_nulls("age_min").filter(_any_of("far", "age_against"))
    judged = judged.select(
        "sample_id",
        score=score,
        suggestion=pl.coalesce(likely, "relatives_age").cast(pl.String),
        reason=pl.when(score >= SUSPECT_AGE).then(_sentences(looks, "age_case")),
    )
    disputed = _with_copies(rows.filter(pl.col("age_min").is_null()), copies, "age")
    ages = pl.col("of_copies").explode()
    disputed = disputed.group_by("sample_id").agg(
        score=pl.lit(SUSPECT_AGE),
        suggestion=ages.get((ages - likely.first()).abs().arg_min()).cast(pl.String),
        reason=pl.format("Its copies are aged {} to {}", ages.min(), ages.max()),
    )
    return pl.concat([judged, disputed], how="vertical_relaxed")


def _with_copies(rows: pl.DataFrame, copies: pl.DataFrame, label: str) -> pl.DataFrame:
    """Those rows whose copies disagree on a label, with the copies' `labels`."""
    labels = pl.col(label).drop_nulls().unique().sort().implode().over("photo", "source")
    disputes = copies.select("sample_id", of_copies=labels).filter(
        pl.col("of_copies").list.len() > 1
    )
    return rows.join(disputes, on="sample_id")


def _any_of(*columns: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(*columns).is_not_null())


def _sentences(*parts: pl.Expr | str) -> pl.Expr:
    return pl.concat_str(*parts, separator=". ", ignore_nulls=True)
