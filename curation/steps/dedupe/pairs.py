"""Finding the pairs of samples that are one photo, or nearly, or from one fixed camera."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from curation.core.schema import SAME_PHOTO_MATCHES
from curation.core.vision import matching
from curation.core.vision.alignment import align
from curation.core.vision.search import Floats, Labels, Rows, nearest_pairs
from curation.core.workers import Engine, progress
from curation.steps.dedupe.cameras import link_cameras, verify_views
from curation.steps.dedupe.compare import Pair, Verdict, verify
from curation.steps.dedupe.scenes import without_false_copies
from curation.steps.dedupe.twins import exact_pairs, repeated_for_twins, with_first_twin
from curation.steps.frames import PAIR_TYPES, components, source_of
from curation.steps.pictures import Roots, chunk_size, source_files

VERSION = 4
COLUMNS = (
    "sample_id",
    "source",
    "kind",
    "path",
    "sha256",
    "width",
    "height",
    "crop",
    "boxes",
    "descriptor",
    "excluded",
)

NEIGHBOURS = 3
MIN_COSINE = 0.88
# Aligned faces resemble each other more than bodies do, so fewer of their pairs are worth a look.
MIN_ALIGNED_COSINE = {"face": 0.87, "body": 0.8, "scene": 0.8}

SAME_PHOTO = pl.col("match").is_in(SAME_PHOTO_MATCHES)
# A chip is a face that its dataset has cut out and aligned, so that the whole picture is its crop.
_IS_CHIP = (pl.col("kind") == "face") & (
    (pl.col("crop").struct["width"] == pl.col("width"))
    & (pl.col("crop").struct["height"] == pl.col("height"))
).fill_null(False)


def pairs_within(rows: pl.DataFrame, roots: Roots, engine: Engine) -> pl.DataFrame:
    """The matches in one source. Of twins, only the first is searched and compared."""
    rows = _comparable(rows)
    distinct = rows.filter(pl.col("twin").is_first_distinct())
    files = distinct["sha256"].rank("dense").to_numpy()
    found = _Search(distinct, files, roots, engine).matches()
    return repeated_for_twins(pl.concat([exact_pairs(rows), found]), rows)


def pairs_across(rows: pl.DataFrame, roots: Roots, engine: Engine) -> pl.DataFrame:
    """The matches between sources."""
    rows = _comparable(rows)
    distinct = rows.filter(pl.struct("source", "twin").is_first_distinct())
    sources = distinct["source"].rank("dense").to_numpy()
    found = _Search(distinct, sources, roots, engine).matches()
    pairs = repeated_for_twins(pl.concat([exact_pairs(distinct), found]), rows)
    return pairs.filter(source_of("sample_a") != source_of("sample_b"))


def _comparable(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter(pl.col("descriptor").is_not_null(), pl.col("excluded").ne_missing("blank"))
    return with_first_twin(rows.sort("sample_id"))


@dataclass(frozen=True)
class _Search:
    """A search for matches between rows of different labels.

    Its tables of pairs have the row numbers `a` and `b`, a `match` that may be null, and a `score`.
    """

    rows: pl.DataFrame
    labels: Labels
    roots: Roots
    engine: Engine

    def matches(self) -> pl.DataFrame:
        if len(self.rows) < 2:
            return pl.DataFrame(schema=PAIR_TYPES)
        descriptors = matching.stack(self.rows["descriptor"])
        tried = self._verified(nearest_pairs(descriptors, self.labels, MIN_COSINE, NEIGHBOURS))
        tried = pl.concat([tried, self._framed_otherwise(descriptors, tried)])
        found = self._with_hidden(descriptors, tried).drop_nulls("match")
        if self.rows["kind"][0] == "scene":
            found = without_false_copies(found, self.rows)
            found = pl.concat([found, *self._of_one_camera(descriptors, found)])
        ids = self.rows["sample_id"]
        found = found.with_columns(sample_a=ids.gather(found["a"]), sample_b=ids.gather(found["b"]))
        return found.select(PAIR_TYPES.names())

    def _framed_otherwise(
        self, descriptors: matching.Descriptors, tried: pl.DataFrame
    ) -> pl.DataFrame:
        """The pairs that line up only after a shift, a zoom or a tilt.

        This costs several times as much as reading a chip, and two chips are framed alike anyway.
        So a chip is looked for, but does not look.
        """
        kind = self.rows["kind"][0]
        asking = np.flatnonzero(~self.rows.select(_IS_CHIP).to_series().to_numpy())
        labels = (self.labels[asking], self.labels)
        aligned = align(descriptors[asking], descriptors, kind, MIN_ALIGNED_COSINE[kind], labels)
        best_first = np.argsort(-aligned.cosines, kind="stable")
        pairs = np.column_stack([aligned.rows, asking[aligned.queries]])[best_first]
        new = self._new(pairs, tried.drop_nulls("match"))
        return self._verified(pairs[new], aligned.warps[best_first][new])

    def _with_hidden(self, descriptors: matching.Descriptors, tried: pl.DataFrame) -> pl.DataFrame:
        """Search the rows that matched again, past those already joined, until no more join.

        The many copies of one photo are each other's nearest, and could hide more of its copies.
        """
        latest = tried
        while latest["match"].count():
            a, b = tried.drop_nulls("match").select("a", "b").to_numpy().T
            matched = np.union1d(a, b)
            joined = components(len(self.rows), [(a, b)])[matched]
            pairs = matched[nearest_pairs(descriptors[matched], joined, MIN_COSINE, NEIGHBOURS)]
            pairs = pairs[self.labels[pairs[:, 0]] != self.labels[pairs[:, 1]]]
            latest = self._verified(pairs[self._new(pairs, tried)])
            tried = pl.concat([tried, latest])
        return tried

    def _of_one_camera(
        self, descriptors: matching.Descriptors, found: pl.DataFrame
    ) -> list[pl.DataFrame]:
        """The further pairs that it takes to connect each fixed camera's frames."""
        tables = []

        def verified(pairs: Rows) -> Rows:
            tables.append(self._verified(pairs, judge=verify_views).drop_nulls("match"))
            return tables[-1].select("a", "b").to_numpy()

        link_cameras(descriptors, self.labels, found.select("a", "b").to_numpy(), verified)
        return tables

    def _new(self, pairs: Rows, known: pl.DataFrame) -> Rows:
        """The place of each pair's first mention, either way round, unless it is known."""

        def numbers(ends: Rows) -> Rows:
            return np.asarray(ends.min(axis=1) * len(self.rows) + ends.max(axis=1))

        distinct, places = np.unique(numbers(pairs), return_index=True)
        return places[~np.isin(distinct, numbers(known.select("a", "b").to_numpy()))]

    def _verified(
        self,
        pairs: Rows,
        warps: Floats | None = None,
        judge: Callable[[Sequence[Pair]], list[Verdict]] | None = None,
    ) -> pl.DataFrame:
        """The pairs with the judge's verdicts, which by default say whether they are one photo."""
        judge = judge or partial(verify, self.rows["kind"][0])

        def job(chunk: slice) -> list[Pair]:
            a, b = (source_files(self.rows[ends], self.roots) for ends in pairs[chunk].T)
            return list(map(Pair, a, b, [None] * len(a) if warps is None else warps[chunk]))

        verdicts: list[Verdict] = []
        if len(pairs):
            size = chunk_size(self.rows.select("width", "height")[pairs[:, 0]])
            jobs = (job(slice(start, start + size)) for start in range(0, len(pairs), size))
            with (
                self.engine.start(2 * len(pairs)) as workers,
                progress("Comparing", len(pairs), "pair") as bar,
            ):
                for done in workers.map(judge, jobs):
                    verdicts += done
                    bar.update(len(done))
        found = pl.DataFrame(verdicts, {"match": pl.String, "score": pl.Float64}, orient="row")
        found = found.with_columns(a=pairs[:, 0], b=pairs[:, 1])
        # Samples in one file are twins, or else two people.
        files = self.rows["sha256"]
        one_file = files.gather(found["a"]) == files.gather(found["b"])
        return found.with_columns(match=pl.when(~one_file).then("match"))
