"""Who is in the data: per age and per range, by gender, and before against after balancing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from curation.core.ages import MAX_AGE, AgeRanges
from curation.core.labels import GENDER, LABEL_COLUMNS, Label
from curation.core.scenes import PERSON
from curation.core.schema import Kind
from curation.report.figures import BLUE, GREY, INK, ORANGE, as_bytes, figure
from curation.steps.balance.bins import IS_BAND, LAST_YEAR_OF_BAND, range_of_year, with_years
from curation.steps.labels import word_of

COLUMNS = (
    "sample_id",
    "source",
    *LABEL_COLUMNS,
    "split",
    "parent_id",
    "weight",
    "excluded",
    "boxes",
)

_NO_GENDER = "no gender label"
_GENDERS = {"female": ORANGE, "male": BLUE, _NO_GENDER: GREY}
_BAND_OPACITY = 0.45
_WEIGHT = pl.col("weight").fill_null(1)


@dataclass(frozen=True)
class Panel:
    """One set of rows. For a balancing, `rows` is its train and `before` the pool's.

    A row counts as much as its weight, and a band in the range that `balance` counts it in.
    """

    title: str
    kind: Kind
    rows: pl.DataFrame
    ranges: AgeRanges
    before: pl.DataFrame | None = None
    seed: int = 0
    """Of the balancing."""
    label: Label | None = None
    """Its words are the coarse bins. By default faces have ranges of age, and bodies genders."""

    @property
    def caption(self) -> str:
        """The title, with the number of rows and the youngest and oldest age."""
        count = f"{len(self.rows):,}"
        if self.rows["weight"].count():
            count = f"{self.rows.select(_WEIGHT.sum()).item():,.0f} an epoch"
        if self.before is not None:
            count = f"{len(self.before):,} \N{RIGHTWARDS ARROW} {count}"
        low, high = self.rows.select(pl.col("age_min").min(), pl.col("age_max").max()).row(0)
        if self.kind != "face" or low is None:
            return f"{self.title}  (n = {count})"
        if high == MAX_AGE:  # the end of an open band, which is nobody's age
            high = f"{self.rows.select(pl.col('age_min').max()).item()}+"
        return f"{self.title}  (n = {count}, ages {low}\N{EN DASH}{high})"

    @property
    def coarse_label(self) -> Label | None:
        return self.label or (GENDER if self.kind == "body" else None)

    def binned(self, rows: pl.DataFrame) -> tuple[list[str], pl.Series]:
        """The labels of the coarse bins, and each row's."""
        if self.coarse_label:
            words = rows.select(word_of(self.coarse_label.name))
            return list(self.coarse_label.words), words.to_series()
        if self.kind == "face":
            ranges = with_years(rows, self.seed).select(range_of_year(self.ranges))
            return self.ranges.labels, ranges.to_series()
        crowds = AgeRanges.parse("0-4,5-9,10-19,20-49,50+")
        places = crowds.index(_people(rows).clip(0, 50).to_numpy())
        return crowds.labels, pl.Series(crowds.labels).gather(places)

    def histogram(self) -> dict[str, int]:
        labels, values = self.binned(self.rows)
        sizes = _sizes(self.rows, labels, values).round()
        return {label: int(size) for label, size in zip(labels, sizes, strict=True)}


def as_text(panel: Panel, width: int = 40) -> str:
    tally = panel.histogram()
    most = max(*tally.values(), 1)
    indent = max(map(len, tally))
    caption = panel.caption.replace("\N{EN DASH}", "-").replace("\N{RIGHTWARDS ARROW}", "->")
    if panel.kind == "scene":
        caption += ", people a picture"
    if panel.label:
        caption += f", {panel.label.name}"
    lines = [caption]
    for label, count in tally.items():
        bar = "#" * math.ceil(width * count / most)
        lines.append(f"  {label:>{indent}} {count:>9,} {bar}".rstrip())
    return "\n".join(lines)


def plot(panels: Sequence[Panel], format: str) -> bytes:
    """A file's content, in the format `png`, `svg` or `pdf`."""
    with figure(*_inches(panels)) as drawn:
        return as_bytes(_draw(drawn, panels), format)


def _grid(panels: Sequence[Panel]) -> tuple[int, int]:
    columns = 1 if len(panels) <= 5 else 2
    return -(-len(panels) // columns), columns


def _inches(panels: Sequence[Panel]) -> tuple[float, float]:
    rows, columns = _grid(panels)
    return 9 * columns, 2.2 * rows + 0.35


def _draw(drawn: Figure, panels: Sequence[Panel]) -> Figure:
    rows, columns = _grid(panels)
    grid = drawn.add_gridspec(rows, 2 * columns, width_ratios=[1.25, 1] * columns)
    last_year = pl.coalesce("age", LAST_YEAR_OF_BAND).max()
    oldest = max(panel.rows.select(last_year).item() or 0 for panel in panels)
    for number, panel in enumerate(panels):
        fine = drawn.add_subplot(grid[2 * number])
        coarse = drawn.add_subplot(grid[2 * number + 1])
        _fine(fine, panel, oldest)
        _coarse(coarse, panel)
        fine.set(title=panel.caption, ylabel="Pictures")
        for axes in (fine, coarse):
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10), integer=True))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    keys = _legend(panels)
    drawn.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return drawn


def _legend(panels: Sequence[Panel]) -> list[Patch]:
    genders = {gender or _NO_GENDER for panel in panels for gender in panel.rows["gender"].unique()}
    keys = [Patch(color=_GENDERS[label], label=label) for label in _GENDERS if label in genders]
    if any(panel.rows["parent_id"].is_not_null().any() for panel in panels):
        keys.append(Patch(**_style(INK, is_child=True), label="oversampled"))
    if any(_has_bands(panel) and not _is_drawn_per_band(panel) for panel in panels):
        keys.append(Patch(color=BLUE, alpha=_BAND_OPACITY, linewidth=0, label="pale: age bands"))
    if any(panel.before is not None for panel in panels):
        keys.append(Patch(fill=False, edgecolor=INK, linewidth=0.8, label="before balancing"))
    return keys


def _has_bands(panel: Panel) -> bool:
    return bool(panel.rows.select(IS_BAND.any()).item())


def _is_drawn_per_band(panel: Panel) -> bool:
    if panel.kind == "body":
        return panel.rows["age"].count() * 2 < panel.rows["age_min"].count()
    return _has_bands(panel) and not panel.rows["age"].count() and panel.before is None


def _fine(axes: Axes, panel: Panel, oldest: int) -> None:
    if panel.kind == "scene":
        _per_crowd_size(axes, panel)
    elif _is_drawn_per_band(panel):
        _per_band(axes, panel)
    else:
        _per_year(axes, panel, oldest)
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))


def _per_crowd_size(axes: Axes, panel: Panel) -> None:
    people = _people(panel.rows).to_numpy()
    edges = np.arange(people.max(initial=0) + 2).tolist()
    axes.hist(people, edges, color=GREY, align="left", histtype="stepfilled")
    axes.set_xlabel("People in the picture")


def _per_band(axes: Axes, panel: Panel) -> None:
    band = pl.format("{}-{}", "age_min", "age_max").str.replace("-120", "+")
    banded = panel.rows.filter(pl.col("age_min") < pl.col("age_max")).with_columns(band=band)
    labels = banded.sort("age_min", "age_max")["band"].unique(maintain_order=True).to_list()
    _bars(axes, banded, labels, banded["band"])
    axes.set_xlabel("Age band, as labelled")


def _per_year(axes: Axes, panel: Panel, oldest: int) -> None:
    """The exact ages, and above them in a paler colour the bands."""
    edges = np.arange(oldest + 2) - 0.5
    floor = np.zeros(oldest + 1)
    for part, opacity in ((~IS_BAND, 1), (IS_BAND, _BAND_OPACITY)):
        rows = panel.rows.filter(part)
        for chosen, style in _layers(rows):
            top = floor + _over_the_years(rows.filter(chosen), oldest)
            axes.stairs(top, edges, baseline=floor, fill=True, alpha=opacity, **style)
            floor = top
    if panel.before is not None:
        axes.stairs(_over_the_years(panel.before, oldest), edges, color=INK, linewidth=0.7)
    axes.set(xlabel="Age (years)", xlim=(-1, oldest + 1))


def _over_the_years(rows: pl.DataFrame, oldest: int) -> np.ndarray:
    """How many rows each year has, with each band spread evenly over its years."""
    spans = rows.group_by(
        first=pl.coalesce("age", "age_min"), last=pl.coalesce("age", LAST_YEAR_OF_BAND)
    ).agg(_WEIGHT.sum())
    heights = np.zeros(oldest + 1)
    for first, last, size in spans.drop_nulls().sort("first", "last").iter_rows():
        heights[first : last + 1] += size / (last - first + 1)
    return heights


def _sizes(rows: pl.DataFrame, labels: list[str], values: pl.Series) -> np.ndarray:
    """How many rows have each of the labels."""
    weighted = rows.select(_WEIGHT).with_columns(label=values)
    tally = dict(weighted.group_by("label").sum().iter_rows())
    return np.array([tally.get(label, 0) for label in labels], float)


def _coarse(axes: Axes, panel: Panel) -> None:
    labels, values = panel.binned(panel.rows)
    totals = _bars(axes, panel.rows, labels, values)
    heights = totals
    headroom = 1.14
    if panel.before is not None:
        before = _sizes(panel.before, *panel.binned(panel.before)).astype(int)
        axes.bar(range(len(labels)), before, 0.75, fill=False, edgecolor=INK, linewidth=0.8)
        heights = np.maximum(totals, before)
        headroom = 1.25
    if len(labels) <= 12:
        _write_counts(axes, totals, heights)
    name = "People in the picture" if panel.kind == "scene" else "Age range"
    if panel.coarse_label:
        name = panel.coarse_label.name.capitalize()
    axes.set(xlabel=name, ylim=(0, max(heights.max(), 1) * headroom))


def _write_counts(axes: Axes, totals: np.ndarray, heights: np.ndarray) -> None:
    for place, (total, height) in enumerate(zip(totals, heights, strict=True)):
        text = f"{total:,}" if height == total else f"{height:,}\n\N{DOWNWARDS ARROW}{total:,}"
        axes.annotate(
            text, (place, height), (0, 2), textcoords="offset points", ha="center", fontsize=7.5
        )


def _bars(axes: Axes, rows: pl.DataFrame, labels: list[str], values: pl.Series) -> np.ndarray:
    floor = np.zeros(len(labels))
    for chosen, style in _layers(rows):
        heights = _sizes(rows.filter(chosen), labels, values.filter(chosen))
        axes.bar(range(len(labels)), heights, 0.75, bottom=floor, **style)
        floor += heights
    ticks = [label.replace("-", "\N{EN DASH}").replace("$", r"\$") for label in labels]
    axes.set_xticks(range(len(labels)), ticks, fontsize=8, rotation=0 if len(labels) <= 9 else 45)
    return floor.round().astype(int)


def _layers(rows: pl.DataFrame) -> list[tuple[pl.Series, dict[str, Any]]]:
    """From the bottom up: each gender's rows, then their oversampled children."""
    gender = rows["gender"].fill_null(_NO_GENDER)
    has_parent = rows["parent_id"].is_not_null()
    layers = []
    for label, colour in _GENDERS.items():
        for is_child in (False, True):
            chosen = (gender == label) & (has_parent == is_child)
            if chosen.any():
                layers.append((chosen, _style(colour, is_child)))
    return layers


def _style(colour: str, is_child: bool) -> dict[str, Any]:
    hatch = "//////" if is_child else ""
    return {"facecolor": colour, "edgecolor": "white", "linewidth": 0, "hatch": hatch}


def _people(rows: pl.DataFrame) -> pl.Series:
    is_person = pl.element().struct.field("label") == PERSON
    return rows["boxes"].list.eval(is_person).list.sum().fill_null(0)
