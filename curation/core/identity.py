"""Whether a stored record and a present row are the same picture and region, a copy, or neither.

The ledger, corrections, erasure and "was trained on" all ask here. Content decides: the file's
bytes, and else its descriptor. A name decides only where the content agrees or is unknown.

Records and rows are Arrow tables with any of `COLUMNS`. `scripts/benchmarks/identity.py` measures
how often copies are known again, and how often strangers are taken for them.
"""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curation.core.schema import CROP, Kind
from curation.core.vision import alignment, matching
from curation.core.vision.search import COPY_SCAN, Floats, Rows, nearest

COLUMNS = ("sample_id", "sha256", "crop", "descriptor")
SAME_REGION = 0.4  # the least intersection over union of two crops of one person


class Verdict(IntEnum):
    NEITHER = 0
    RELATED = 1
    """Someone else in the same file, or another frame of the same still camera."""
    DOUBTFUL = 2
    """A copy that was edited much, or else a look-alike."""
    COPY = 3
    """The same photo, saved or framed in another way."""
    SAME = 4
    """The same file and region."""


# Least cosines of two aligned descriptors. A stranger's face stays below 0.97 among 18,000. Bodies
# and scenes come from still cameras, whose frames differ in little.
_COPY: dict[Kind, float] = {"face": 0.97, "body": 0.99, "scene": 0.999}
_DOUBTFUL = 0.94
# Under one name only two pictures are compared, so less agreement proves as much.
_NAMED_COPY: dict[Kind, float] = {"face": 0.9, "body": 0.9, "scene": 0.995}
_NAMED_DOUBTFUL: dict[Kind, float] = {"face": 0.8, "body": 0.8, "scene": 0.9}
_WORTH_ALIGNING = 0.85
_REFRAMED = 0.08  # aligning a cropped scene gains so much; the next frame is in place already
_DOUBTFUL_FRAME = 0.995  # a small copy of a scene agrees no better than its very next frame
_ROUNDS = 3  # of pairing off, in which several copies of one photo each find their own record


class Found(NamedTuple):
    """For each present row, the number of its record, or -1, and the verdict on the two."""

    records: Rows
    verdicts: NDArray[np.int8]


def recognise(stored: pa.Table, present: pa.Table, kind: Kind) -> Found:
    """The record that fits each row best, or the first of those that fit equally well."""
    records, rows = _Side.pair(stored, present)
    pairs = _in_one_file(records, rows)
    searched = np.setdiff1d(rows.numbers, pairs.rows)
    unsettled = np.setdiff1d(rows.numbers, pairs.rows[pairs.verdicts == Verdict.SAME])
    pairs = _Pairs.join(
        pairs,
        _by_content(records, rows.take(searched), kind),
        _by_name(records, rows.take(unsettled), kind),
    ).best_first()
    found = _nothing(len(present))
    _, first = np.unique(pairs.rows, return_index=True)
    found.records[pairs.rows[first]] = pairs.records[first]
    found.verdicts[pairs.rows[first]] = pairs.verdicts[first]
    return found


def pair_off(stored: pa.Table, present: pa.Table, kind: Kind) -> Found:
    """Give each record to at most one row: its own file, or else a copy that takes its place."""
    records, rows = _Side.pair(stored, present)
    found = _nothing(len(present))

    def take(pairs: _Pairs) -> tuple[_Side, _Side]:
        pairs = pairs.where(pairs.verdicts >= Verdict.COPY).best_first()
        taken = set()
        for row, record, verdict in zip(*(each.tolist() for each in pairs[:3]), strict=True):
            if record not in taken and found.records[row] < 0:
                taken.add(record)
                found.records[row] = record
                found.verdicts[row] = verdict
        free = np.setdiff1d(records.numbers, found.records)
        return records.take(free), rows.take(np.flatnonzero(found.records < 0))

    left = take(_in_one_file(records, rows))
    for _ in range(_ROUNDS):
        pairs = _Pairs.join(_in_one_file(*left), _by_content(*left, kind), _by_name(*left, kind))
        free, waiting = take(pairs)
        lost_their_record = np.isin(waiting.numbers, pairs.rows[pairs.verdicts >= Verdict.COPY])
        if not lost_their_record.any():
            break
        left = free, waiting.take(np.flatnonzero(lost_their_record))
    return found


def trace(descriptor: bytes | None) -> bytes | None:
    """The least of a descriptor by which its photo is known again: coarse light and shade."""
    if descriptor is None:
        return None
    return bytes((matching.stack([descriptor]) * alignment.IS_COMPARED).astype(np.int8).tobytes())


def overlap(a: Floats, b: Floats) -> Floats:
    """The intersection over union of crops, each a row of centre, width and height."""
    across = (a[..., 2:4] + b[..., 2:4]) / 2 - np.abs(a[..., :2] - b[..., :2])
    shared = np.minimum(across, np.minimum(a[..., 2:4], b[..., 2:4])).clip(0).prod(axis=-1)
    return np.asarray(shared / (a[..., 2:4].prod(axis=-1) + b[..., 2:4].prod(axis=-1) - shared))


class _Side(NamedTuple):
    """Records or rows. Equal texts have one code on both sides, and -1 is unknown."""

    numbers: Rows
    names: Rows
    files: Rows
    regions: Rows
    """A code for the file together with the descriptor."""
    crops: Floats
    descriptors: matching.Descriptors

    @classmethod
    def pair(cls, stored: pa.Table, present: pa.Table) -> tuple[Self, Self]:
        def column(name: str, type: pa.DataType) -> pa.Array:
            parts = [
                table[name].cast(type).combine_chunks()
                if name in table.column_names
                else pa.nulls(len(table), type)
                for table in (stored, present)
            ]
            return pa.concat_arrays(parts)

        descriptors = column("descriptor", pa.large_binary())
        files = _codes(column("sha256", pa.large_string()))
        regions = files * (len(files) + 1) + _codes(descriptors) + 1
        crops = column("crop", CROP).flatten()[:4]
        both = [
            _codes(column("sample_id", pa.large_string())),
            files,
            np.where(files < 0, -1, regions),
            np.column_stack([each.to_numpy(zero_copy_only=False) for each in crops]),
            matching.stack(descriptors.fill_null(bytes(matching.DESCRIPTOR_BYTES)).to_pylist()),
        ]
        return (
            cls(np.arange(len(stored)), *(each[: len(stored)] for each in both)),
            cls(np.arange(len(present)), *(each[len(stored) :] for each in both)),
        )

    def take(self, places: Rows) -> Self:
        return type(self)._make(each[places] for each in self)

    @property
    def is_described(self) -> NDArray[np.bool_]:
        return np.asarray(self.descriptors.any(axis=1))

    def is_alone_in_its_file(self) -> NDArray[np.bool_]:
        """Without descriptors, each row of a file counts as a region of its own."""
        regions = np.where(self.is_described, self.regions, -1 - self.numbers)
        _, first = np.unique(regions, return_index=True)
        files, counts = np.unique(self.files[first], return_counts=True)
        return np.isin(self.files, files[counts == 1])


class _Pairs(NamedTuple):
    rows: Rows
    records: Rows
    verdicts: NDArray[np.int8]
    closeness: Floats
    named: NDArray[np.bool_]

    @classmethod
    def of(cls, records: _Side, rows: _Side, verdicts: object, closeness: Floats) -> Self:
        """The pairs of the first record with the first row, and so on."""
        named = (records.names == rows.names) & (rows.names >= 0)
        return cls(rows.numbers, records.numbers, np.asarray(verdicts, np.int8), closeness, named)

    @classmethod
    def join(cls, *parts: Self) -> Self:
        pairs = cls._make(map(np.concatenate, zip(*parts, strict=True)))
        return pairs.where(pairs.verdicts > Verdict.NEITHER)

    def where(self, chosen: NDArray[np.bool_] | Rows) -> Self:
        return type(self)._make(each[chosen] for each in self)

    def best_first(self) -> Self:
        order = (self.rows, self.records, ~self.named, -self.closeness.round(4), -self.verdicts)
        return self.where(np.lexsort(order))


def _in_one_file(records: _Side, rows: _Side) -> _Pairs:
    """Rows and records with the same bytes. Identical ones pair off in turn, and by name."""
    _, distinct = np.unique(records.regions, return_index=True)
    first, row_places = _equal(records.files[distinct], rows.files)
    span = max(len(records.numbers), len(rows.numbers))
    _, regions = np.unique(np.concatenate([records.regions, rows.regions]), return_inverse=True)
    in_turn = (each * span + _turns(each) for each in np.split(regions, [len(records.numbers)]))
    places = np.hstack(
        [[distinct[first], row_places], _equal(*in_turn), _equal(records.names, rows.names)]
    )
    files = rows.files[places[1]]
    places = places[:, (records.files[places[0]] == files) & (files >= 0)]
    alone = records.is_alone_in_its_file()[places[0]] & rows.is_alone_in_its_file()[places[1]]
    a = records.take(places[0])
    b = rows.take(places[1])

    shared = overlap(a.crops, b.crops)  # NaN where a side is the whole picture, or does not say
    identical = (a.regions == b.regions) & b.is_described
    is_named = (a.names == b.names) & (b.names >= 0)
    verdicts = np.select(
        [shared >= SAME_REGION, shared >= 0, identical | alone | is_named],
        [Verdict.SAME, Verdict.RELATED, Verdict.SAME],
        Verdict.DOUBTFUL,
    )
    return _Pairs.of(a, b, verdicts, np.where(np.isnan(shared), identical, shared))


def _by_content(records: _Side, rows: _Side, kind: Kind) -> _Pairs:
    """Rows that look like a record of another file, as they are or after aligning."""
    records = records.take(np.flatnonzero(records.is_described))
    rows = rows.take(np.flatnonzero(rows.is_described))
    if not len(records.numbers) or not len(rows.numbers):
        return _judged(records.take(rows.numbers[:0]), rows.take(rows.numbers[:0]), kind)
    plain = nearest(
        alignment.compared(rows.descriptors),
        alignment.compared(records.descriptors),
        2,
        scan=COPY_SCAN,
        floor=_DOUBTFUL * matching.UNIT,
        odd_from=matching.ODD_FROM,
    )
    row_places, ranks = np.nonzero(plain.rows >= 0)
    asking = np.flatnonzero(plain.products[:, 0] < _COPY[kind] * matching.UNIT)
    asking = asking[alignment.shortlist(rows.descriptors[asking], records.descriptors, kind)]
    aligned = alignment.align(rows.descriptors[asking], records.descriptors, kind, _WORTH_ALIGNING)
    a = np.concatenate([plain.rows[row_places, ranks], aligned.rows])
    b = np.concatenate([row_places, asking[aligned.queries]])
    differ = (records.files[a] != rows.files[b]) | (rows.files[b] < 0)
    return _judged(records.take(a[differ]), rows.take(b[differ]), kind)


def _by_name(records: _Side, rows: _Side, kind: Kind) -> _Pairs:
    """Rows that have the name of a record of another file."""
    a, b = _equal(records.names, rows.names)
    differ = (records.files[a] != rows.files[b]) | (rows.files[b] < 0)
    return _judged(records.take(a[differ]), rows.take(b[differ]), kind)


def _judged(a: _Side, b: _Side, kind: Kind) -> _Pairs:
    """The verdicts on pairs that are not one file."""
    known = a.is_described & b.is_described
    is_named = (a.names == b.names) & (b.names >= 0)
    in_place = alignment.cosines_in_place(a.descriptors, b.descriptors)
    cosines = in_place.copy()
    unsure = known & (in_place < _COPY[kind])
    aligned = alignment.cosines(a.descriptors[unsure], b.descriptors[unsure], kind)
    cosines[unsure] = np.maximum(in_place[unsure], aligned)

    is_a_scene = kind == "scene"
    is_copy = (in_place if is_a_scene else cosines) >= np.where(
        is_named, _NAMED_COPY[kind], _COPY[kind]
    )
    is_close = cosines >= np.where(is_named, _NAMED_DOUBTFUL[kind], _DOUBTFUL)
    is_next_frame = is_a_scene & (cosines - in_place < _REFRAMED) & (in_place < _DOUBTFUL_FRAME)
    verdicts = np.select(
        [~known | is_copy, is_close & is_next_frame, is_close],
        [Verdict.COPY, Verdict.RELATED, Verdict.DOUBTFUL],
        Verdict.NEITHER,
    )
    return _Pairs.of(a, b, verdicts, cosines)


def _nothing(rows: int) -> Found:
    return Found(np.full(rows, -1), np.zeros(rows, np.int8))


def _codes(values: pa.Array) -> Rows:
    return np.asarray(pc.dictionary_encode(values).indices.fill_null(-1).to_numpy(), np.intp)


def _turns(codes: Rows) -> Rows:
    """How many of the same code come before each."""
    order = np.argsort(codes, kind="stable")
    turns = np.empty_like(order)
    turns[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return turns


def _equal(a: Rows, b: Rows) -> Rows:
    """The places in `a`, and under them those in `b`, of every two codes that are equal."""
    order = np.argsort(a, kind="stable")
    starts = np.searchsorted(a[order], b, "left")
    counts = np.where(b < 0, 0, np.searchsorted(a[order], b, "right") - starts)
    in_b = np.arange(len(b)).repeat(counts)
    return np.array([order[starts[in_b] + _turns(in_b)], in_b])
