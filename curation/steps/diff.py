"""What changed between two versions of a dataset, row by row."""

import polars as pl

from curation.core.labels import LABEL_COLUMNS

COLUMNS = (
    *("sample_id", "shared_id", "parent_id", "sha256", "split", "excluded"),
    *LABEL_COLUMNS,
    "boxes",
)
CHANGE_COLUMNS = ("change", "sample_id", "split", "before", "after")
CHANGES = (
    "added",
    "removed",
    "relabelled",
    "moved",
    "newly_excluded",
    "newly_used",
    "renamed",
    "file_changed",
)


def changes(before: pl.DataFrame, after: pl.DataFrame, key: str = "sample_id") -> pl.DataFrame:
    """A row for each `change` to a `sample_id`, with the values `before` and `after` as text.

    Each side has `sample_id` and any of `COLUMNS`. Only what both sides have is compared. Rows
    are paired by their `key`, which for shards is `shared_id`, and else by their files.
    """
    shared = [column for column in COLUMNS if column in before and column in after]
    old = _described(before.select(shared), key)
    new = _described(after.select(shared), key)
    old = _follow_renames(old, new)
    both = old.join(new, on="key", how="full", suffix="_new")

    def differs(column: str) -> pl.Expr:
        return pl.col(column) != pl.col(f"{column}_new")

    def values(column: str) -> tuple[pl.Expr, pl.Expr]:
        return pl.col(column), pl.col(f"{column}_new")

    stays = pl.col("key").is_not_null() & pl.col("key_new").is_not_null()
    is_used = pl.col("excluded_new").is_null()
    was_used = pl.col("excluded").is_null()
    is_relabelled = differs("labels") | differs("further") | differs("boxes")
    tests = {
        "added": (pl.col("key").is_null(), values("state")),
        "removed": (pl.col("key_new").is_null(), values("state")),
        "relabelled": (stays & is_relabelled, (_labels_text("", "_new"), _labels_text("_new", ""))),
        "moved": (differs("split"), values("split")),
        "newly_excluded": (stays & was_used & ~is_used, values("state")),
        "newly_used": (stays & ~was_used & is_used, values("state")),
        "renamed": (pl.col("is_renamed"), values("sample_id")),
        "file_changed": (differs("sha256"), values("short_hash")),
    }
    return pl.concat(
        both.filter(condition)
        .select(
            change=pl.lit(change),
            sample_id=pl.coalesce("sample_id_new", "sample_id"),
            split=pl.coalesce("split_new", "split"),
            before=old_value,
            after=new_value,
        )
        .sort("sample_id")
        for change, (condition, (old_value, new_value)) in tests.items()
    )


def _labels_text(own: str, other: str) -> pl.Expr:
    """One side's labels, with only those further ones that the other side has not."""

    def words(suffix: str) -> pl.Expr:
        return pl.col(f"further{suffix}").str.extract_all(r'"\w+": ".*?"')

    changed = words(own).list.set_difference(words(other)).list.sort()
    text = pl.concat_list(f"labels{own}", changed).list.join(", ")
    return text.str.replace_all('"', "")


def _described(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """The rows with their `labels` and `state` in words, and a `key` to pair them by."""
    absent = [column for column in COLUMNS if column not in rows]
    rows = rows.with_columns(pl.lit(None, pl.String).alias(column) for column in absent)
    low = pl.col("age_min").cast(pl.String)
    high = pl.col("age_max").cast(pl.String)
    age = pl.when(low == high).then(low).otherwise(low + "-" + high)
    labels = ("age " + age).fill_null("no age") + ", " + pl.col("gender").fill_null("no gender")
    if "boxes" not in absent:
        box_count = pl.col("boxes").list.len().cast(pl.String)
        labels = pl.coalesce(box_count + " boxes", labels)
    return rows.drop_nulls("sample_id").with_columns(
        key=pl.coalesce(key, "sample_id"),
        labels=labels,
        further=pl.col("labels").fill_null(""),
        state=pl.coalesce("excluded", "split", pl.lit("used")),
        short_hash=pl.col("sha256").str.head(12),
    )


def _follow_renames(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Give an old row that is gone the key of the one new row with its bytes."""

    def only_in(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        alone = rows.join(others, on="key", how="anti").filter(pl.col("parent_id").is_null())
        return alone.filter(pl.col("sha256").is_unique()).select("key", "sha256")

    renames = only_in(old, new).join(only_in(new, old), on="sha256", suffix="_new")
    return old.with_columns(
        key=pl.col("key").replace(renames["key"], renames["key_new"]),
        is_renamed=pl.col("key").is_in(renames["key"].implode()),
    )
