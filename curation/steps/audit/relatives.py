"""What a row's copies and the other photos of its person say against its labels."""

import polars as pl

from curation.steps.audit.odds import FAR
from curation.steps.audit.opinions import MIDDLE_AGE, SIGN
from curation.steps.dedupe.pairs import SAME_PHOTO
from curation.steps.frames import USED, connected, person, source_of

# Log odds that relatives add when all of them disagree. A likeness is weak evidence, since the
# embedder may have linked two people, and has had its say already.
_KNOWN_WEIGHT = 3.0
_LIKENESS_WEIGHT = 1.0


def against(pool: pl.DataFrame, pairs: pl.DataFrame, named: pl.Expr) -> pl.DataFrame:
    """For each row of the pool that is used, the case that its relatives make.

    The result has `sample_id`, and for each of gender and age the log odds `LABEL_against` and the
    sentence `LABEL_case`; `relatives_age` is the age that they give.

    Args:
        pool: All its rows.
        pairs: Copies, near shots and pairs that show one person.
        named: Whether a row's subject is a person, rather than an album or a photo.
    """
    # A duplicate has had its say where it was merged, in its own source.
    merged = source_of("duplicate_of").eq_missing(pl.col("source"))
    rows = pool.with_columns(person(), sign=SIGN, years=MIDDLE_AGE)
    rows = rows.filter(~merged, pl.col("excluded").ne_missing("correction"))
    linked = _linked(rows, pairs)
    subjects = rows.filter(named, pl.col("person").is_not_null()).select(
        "sample_id",
        weight=pl.lit(_KNOWN_WEIGHT),
        voters=pl.col("sign").count().over("person") - pl.col("sign").is_not_null(),
        opposed=(pl.col("sign").count() - pl.col("sign").sum() * pl.col("sign")).over("person") / 2,
    )
    genders = pl.concat([_gender_votes(linked), subjects], how="vertical_relaxed")
    return (
        pool.filter(USED)
        .select("sample_id")
        .join(_gender_case(genders), on="sample_id", how="left", maintain_order="left")
        .join(_age_case(linked), on="sample_id", how="left", maintain_order="left")
    )


def _linked(rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each row with the labels of each row that is paired with it."""
    weight = pl.when(pl.col("match") == "person").then(_LIKENESS_WEIGHT).otherwise(_KNOWN_WEIGHT)
    both_ways = pl.concat(
        pairs.select(sample_id=one, other=other, weight=weight)
        for one, other in (("sample_a", "sample_b"), ("sample_b", "sample_a"))
    )
    both_ways = both_ways.group_by("sample_id", "other").agg(pl.col("weight").max())
    own = rows.select("sample_id", "sign", "age_min", "age_max")
    others = rows.select(other="sample_id", other_sign="sign", other_years="years", other_age="age")
    return both_ways.join(own, on="sample_id").join(others, on="other")


def _gender_votes(linked: pl.DataFrame) -> pl.DataFrame:
    return (
        linked.drop_nulls(["sign", "other_sign"])
        .group_by("sample_id", "weight")
        .agg(voters=pl.len(), opposed=(pl.col("sign") != pl.col("other_sign")).sum())
    )


def _gender_case(votes: pl.DataFrame) -> pl.DataFrame:
    share = pl.col("opposed") / pl.col("voters")
    counts = pl.col("opposed", "voters").cast(pl.Int64)
    # Nobody votes on a subject's only picture, and polars ranks 0 / 0 above every number.
    cases = votes.filter(pl.col("voters") > 0, share >= 0.5).with_columns(counts)
    sentence = (
        pl.when(pl.col("voters") == 1)
        .then(pl.lit("A related photo disagrees"))
        .otherwise(pl.format("{} of {} related photos disagree", "opposed", "voters"))
    )
    cases = cases.select(
        "sample_id",
        gender_against=pl.col("weight") * share,
        gender_case=sentence,
    )
    strongest_last = cases.sort("gender_against", "gender_case")
    return strongest_last.unique("sample_id", keep="last", maintain_order=True)


def _age_case(linked: pl.DataFrame) -> pl.DataFrame:
    """Only pairs count, since a named person's photos may be decades apart."""
    ages = (
        linked.drop_nulls(["age_min", "other_years"])
        .group_by("sample_id", "age_min", "age_max", "weight")
        .agg(
            relatives_age=pl.col("other_years").median().round().cast(pl.Int32),
            has_bands=pl.col("other_age").is_null().any(),
        )
    )
    about = pl.when("has_bands").then(pl.lit("about ")).otherwise(pl.lit(""))
    theirs = pl.col("relatives_age")
    gap = pl.max_horizontal(pl.col("age_min") - theirs, theirs - pl.col("age_max"))
    cases = ages.filter(gap >= FAR).select(
        "sample_id",
        "relatives_age",
        age_against="weight",
        age_case=pl.format("Related photos say {}{}", about, theirs),
    )
    return cases.sort("age_against").unique("sample_id", keep="last", maintain_order=True)


def copies_labels(given: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The rows that have copies in their source, as given, with `photo`, which copies share."""
    rows = given.with_columns(photo=connected(given, pairs.filter(SAME_PHOTO)))
    return rows.filter(pl.len().over("photo", "source") > 1)
