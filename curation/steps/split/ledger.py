"""The ledger: the split of every sample that a workspace has seen, also of those that are gone."""

import polars as pl
import pyarrow as pa

from curation.steps.frames import TEST, USED, person, source_of
from curation.steps.split.groups import FILE
from curation.steps.split.settings import SplitSettings, is_within

SCHEMA = pa.schema(
    [
        ("sample_id", pa.string()),  # null once the id has passed to another picture
        ("source", pa.string()),
        ("sha256", pa.string()),  # knows the file under another name
        ("person", pa.string()),  # knows a subject who returns after their files have gone
        ("former_ids", pa.list_(pa.string())),
        ("split", pa.string()),  # null for a sample that was gone at the last new draw
        ("fold", pa.int32()),
        ("origin", pa.string()),  # drawn, joined, official, holdout or imported
        ("kept_in_source", pa.bool_()),  # it was chosen among its source's copies of the photo
        ("kept", pa.bool_()),  # and among those of all sources
        # It has been a used test row, or was one of the copies that gave such a row its labels.
        ("scored", pa.bool_()),
    ]
)
TYPES = pl.Schema(SCHEMA)
EMPTY = pl.DataFrame(schema=TYPES)

# Of a sample that has never had a picture nobody knows the group, so its drawn split binds nothing.
PROVISIONAL = pl.col("sha256").is_null() & pl.col("origin").is_in(["drawn", "joined"])

_PLACE = ("split", "fold", "origin")
_KEPT = ("kept_in_source", "kept", "scored")
_INHERITED = ("former_ids", *_PLACE, *_KEPT)
# The rows that came as far as the choice among copies have no reason yet, or one of these.
_LATER_REASONS = ("duplicate", "label_conflict", "correction", "not_a_face", "flagged", "leak")


def look_up(ledger: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An entry for each row, in their order, and the entries of the samples that are gone.

    A row is known by its id and bytes, else by its bytes alone (it was renamed), else by its id
    and subject (it was saved again). The entry of a newcomer has no split.
    """
    now = rows.select("sample_id", "source", person(), sha256=FILE).with_row_index("row")
    has_picture = pl.col("sample_id").is_in(now.drop_nulls("sha256")["sample_id"].implode())
    ledger = ledger.filter(~(PROVISIONAL & has_picture).fill_null(False)).with_row_index("entry")
    by_id = now.join(
        ledger.select("entry", "sample_id", old_sha256="sha256", old_person="person"),
        on="sample_id",
    )
    # Where either side has no picture, the id is all there is to go by.
    unchanged = by_id.filter((pl.col("sha256") == pl.col("old_sha256")).fill_null(True))

    with_file = unchanged.drop_nulls("sha256")
    renamed = _pair_by_bytes(
        now.join(unchanged, on="row", how="anti"), ledger.join(with_file, on="entry", how="anti")
    )
    settled = pl.concat([unchanged.select("row", "entry"), renamed])
    resaved = by_id.join(settled, on="row", how="anti").join(settled, on="entry", how="anti")
    resaved = resaved.filter((pl.col("person") == pl.col("old_person")).fill_null(True))

    found = pl.concat([settled, resaved.select("row", "entry")])
    earlier = ledger.select("entry", *_INHERITED, old_id="sample_id", old_sha256="sha256")
    entries = now.join(found.join(earlier, on="entry"), on="row", how="left", maintain_order="left")
    entries = entries.with_columns(
        pl.col(_KEPT).fill_null(False),
        sha256=pl.coalesce("sha256", "old_sha256"),
        former_ids=_with_old_id(),
    )

    gone = ledger.join(settled, on="entry", how="anti", maintain_order="left")
    id_is_taken = pl.col("sample_id").is_in(now["sample_id"].implode())
    gone = gone.with_columns(
        sample_id=pl.when(~id_is_taken).then("sample_id"),
        former_ids=pl.when(~pl.col("entry").is_in(resaved["entry"].implode())).then("former_ids"),
        kept_in_source=False,
        kept=False,
    )
    return entries.select(TYPES.names()), gone.select(TYPES.names())


def _pair_by_bytes(rows: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Pair rows and entries that have the same bytes, one to one."""
    turn = pl.int_range(pl.len()).over("sha256").alias("turn")
    rows = rows.drop_nulls("sha256").sort("row").with_columns(turn)
    entries = entries.drop_nulls("sha256").sort(~pl.col("kept"), "entry").with_columns(turn)
    return rows.join(entries, on=["sha256", "turn"]).select("row", "entry")


def _with_old_id() -> pl.Expr:
    former = pl.col("former_ids")
    extended = pl.concat_list(former.fill_null([]), "old_id").list.unique(maintain_order=True)
    return pl.when(pl.col("old_id") != pl.col("sample_id")).then(extended).otherwise(former)


def updated(entries: pl.DataFrame, gone: pl.DataFrame, pool: pl.DataFrame) -> pl.DataFrame:
    """The ledger after a pool was made. `entries` and `pool` have the same rows in one order."""
    competed = pl.col("excluded").is_in(_LATER_REASONS).fill_null(True)
    kept_elsewhere = source_of("duplicate_of") != pl.col("source")
    pool = pool.with_columns(entries["scored"])
    tested = pool.select("sample_id", "split", "excluded", "scored").filter(USED, TEST)
    newly_used = tested.filter(~pl.col("scored"))["sample_id"].implode()
    labels_go_to = pl.when(~kept_elsewhere).then("duplicate_of").otherwise("sample_id")
    outcome = pool.select(
        *_PLACE,
        scored=(pl.col("scored") | labels_go_to.is_in(newly_used)) & TEST,
        kept_in_source=competed & kept_elsewhere.fill_null(True),
        kept=competed & pl.col("duplicate_of").is_null(),
    )
    ledger = pl.concat([entries.with_columns(outcome).cast(TYPES), gone])
    return ledger.sort("sample_id", "sha256", nulls_last=True, maintain_order=True)


def of_pool(pool: pl.DataFrame, methods: dict[str, str]) -> pl.DataFrame:
    """The ledger of a pool that has none, such as one of release 0.1.0."""
    origins = {"folds": "drawn", "official folds": "official"}
    origin = pl.col("source").replace_strict(methods, default="drawn").replace(origins)
    was_unlisted = pl.col("excluded").eq_missing("unlisted")
    pool = pool.with_columns(
        fold=None, origin=pl.when(was_unlisted).then(pl.lit("drawn")).otherwise(origin)
    )
    entries, gone = look_up(EMPTY, pool)
    return updated(entries, gone, pool)


def after_change(ledger: pl.DataFrame, old: SplitSettings, new: SplitSettings) -> pl.DataFrame:
    """The ledger without the splits that a change of settings asks to have assigned anew."""
    if (old.seed, old.ratios, old.folds) != (new.seed, new.ratios, new.folds):
        return cleared(ledger)
    if old.fold != new.fold:
        ledger = _cleared_where(ledger, pl.col("fold").is_null())
        ledger = ledger.with_columns(split=new.split_of_fold(pl.col("fold")))

    def newly(option: str) -> pl.Expr:
        return is_within(set(getattr(new, option)) - set(getattr(old, option)))

    is_official = pl.col("origin") == "official"
    return _cleared_where(
        ledger,
        (newly("official") & ~is_official)
        | (newly("resplit") & is_official)
        | (newly("holdout") & (pl.col("split") != "test")),
    )


def cleared(ledger: pl.DataFrame) -> pl.DataFrame:
    """The ledger with no split in it. It still knows the samples, for the corrections' sake."""
    return _cleared_where(ledger, pl.lit(True))


def _cleared_where(ledger: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    stays = ~condition.fill_null(False)
    return ledger.with_columns(
        *(pl.when(stays).then(column).alias(column) for column in _PLACE),
        *((stays & pl.col(column)).alias(column) for column in _KEPT),
    )


def with_list(ledger: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The ledger with the splits of a list, which may also name samples that it has not seen."""
    listed = listed.with_columns(current_ids(listed["sample_id"], ledger))
    listed = listed.unique("sample_id", keep="last", maintain_order=True)
    unseen = listed.join(ledger, on="sample_id", how="anti", maintain_order="left").select(
        "sample_id", source=source_of("sample_id"), **dict.fromkeys(_KEPT, False)
    )
    ledger = pl.concat([ledger, unseen], how="diagonal")
    places = listed.with_columns(fold=pl.lit(None, pl.Int32), origin=pl.lit("imported"))
    return ledger.update(places, on="sample_id", include_nulls=True, maintain_order="left")


def current_ids(ids: pl.Series, ledger: pl.DataFrame) -> pl.Series:
    """These sample ids, with those of renamed files replaced by their present ones."""
    renames = ledger.drop_nulls(["sample_id", "former_ids"]).explode("former_ids")
    renames = renames.filter(~pl.col("former_ids").is_in(ledger["sample_id"].implode()))
    renames = renames.unique("former_ids", keep="first", maintain_order=True)
    return ids.replace(renames["former_ids"], renames["sample_id"])


def moved(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The entries whose split is another in `after`, or none, with that as `new_split`."""
    later = after.select("sample_id", "sha256", new_split="split").unique(
        ["sample_id", "sha256"], keep="first", maintain_order=True
    )
    both = before.drop_nulls(["sample_id", "split"]).join(
        later, on=["sample_id", "sha256"], nulls_equal=True
    )
    return both.filter(pl.col("split").ne_missing(pl.col("new_split")))
