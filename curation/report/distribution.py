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

from curation.core.ages import AgeRanges
from curation.core.formats.schema import Kind
from curation.report.figures import BLUE, GREY, INK, ORANGE, as_bytes, figure
from curation.steps.frames import age_range, counts

COLUMNS = (
    "source",
    "age",
    "age_min",
    "age_max",
    "gender",
    "split",
    "parent_id",
    "excluded",
    "boxes",
)

_GENDERS = {"female": ORANGE, "male": BLUE, "no gender label": GREY}
_HATCH = "//////"


@dataclass(frozen=True)
class Panel:
    """One set of rows. For a balancing, `rows` is its train and `before` the pool's."""

    title: str
    kind: Kind
    rows: pl.DataFrame
    ranges: AgeRanges
    before: pl.DataFrame | None = None

    @property
    def caption(self) -> str:
        """The title with the thesis's (count, min, max)."""
        low, high = self.rows.select(pl.col("age_min").min(), pl.col("age_max").max()).row(0)
        ages = f", ages {low}\N{EN DASH}{high}" if self.kind == "face" and low is not None else ""
        before = "" if self.before is None else f"{len(self.before):,} \N{RIGHTWARDS ARROW} "
        return f"{self.title}  (n = {before}{len(self.rows):,}{ages})"

    def binned(self, rows: pl.DataFrame) -> tuple[list[str], pl.Series]:
        """The labels of the coarse bins, and each row's."""
        if self.kind == "face":
            return self.ranges.labels, rows.select(age_range(self.ranges))["age_range"]
        if self.kind == "body":
            return list(_GENDERS)[:2], rows["gender"]
        crowds = AgeRanges.parse("0-4,5-9,10-19,20-49,50+")
        return crowds.labels, pl.Series(crowds.labels).gather(
            crowds.index(_people(rows).clip(0, 50).to_numpy())
        )

    def histogram(self) -> dict[str, int]:
        labels, values = self.binned(self.rows)
        return {label: counts(values).get(label, 0) for label in labels}


def as_text(panel: Panel, width: int = 40) -> str:
    tally = panel.histogram()
    most, indent = max(*tally.values(), 1), max(map(len, tally))
    bars = (
        f"  {label:>{indent}} {count:>9,} {'#' * math.ceil(width * count / most)}"
        for label, count in tally.items()
    )
    caption = panel.caption.replace("\N{EN DASH}", "-").replace("\N{RIGHTWARDS ARROW}", "->")
    return "\n".join(
        [caption + ", people a picture" * (panel.kind == "scene"), *map(str.rstrip, bars)]
    )


def plot(panels: Sequence[Panel], format: str) -> bytes:
    """A file's content, in the format `png`, `svg` or `pdf`."""
    with figure(*_inches(panels)) as drawn:
        return as_bytes(_draw(drawn, panels), format)


def as_svg(panels: Sequence[Panel]) -> bytes:
    return plot(panels, "svg")


def _grid(panels: Sequence[Panel]) -> tuple[int, int]:
    columns = 1 if len(panels) <= 5 else 2
    return -(-len(panels) // columns), columns


def _inches(panels: Sequence[Panel]) -> tuple[float, float]:
    rows, columns = _grid(panels)
    return 9 * columns, 2.2 * rows + 0.35


def _draw(drawn: Figure, panels: Sequence[Panel]) -> Figure:
    rows, columns = _grid(panels)
    grid = drawn.add_gridspec(rows, 2 * columns, width_ratios=[1.25, 1] * columns)
    oldest = max(int(panel.rows["age"].fill_null(0).to_numpy().max(initial=0)) for panel in panels)
    for number, panel in enumerate(panels):
        fine, coarse = (drawn.add_subplot(grid[2 * number + side]) for side in (0, 1))
        _fine(fine, panel, oldest)
        _coarse(coarse, panel)
        fine.set(title=panel.caption, ylabel="Pictures")
        for axes in (fine, coarse):
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10), integer=True))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    genders = {
        gender or "no gender label" for panel in panels for gender in panel.rows["gender"].unique()
    }
    keys = [
        Patch(color=colour, label=label) for label, colour in _GENDERS.items() if label in genders
    ]
    if any(panel.rows["parent_id"].is_not_null().any() for panel in panels):
        keys.append(
            Patch(
                facecolor=INK,
                edgecolor="white",
                hatch=_HATCH,
                linewidth=0,
                label="oversampled copies",
            )
        )
    if any(panel.before is not None for panel in panels):
        keys.append(Patch(fill=False, edgecolor=INK, linewidth=0.8, label="before balancing"))
    drawn.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return drawn


def _fine(axes: Axes, panel: Panel, oldest: int) -> None:
    if panel.kind == "scene":
        people = _people(panel.rows).to_numpy()
        axes.hist(
            people,
            np.arange(people.max(initial=0) + 2).tolist(),
            color=GREY,
            align="left",
            histtype="stepfilled",
        )
        axes.set_xlabel("People in the picture")
    elif panel.rows["age"].count() * 2 < panel.rows["age_min"].count():
        band = pl.format("{}-{}", "age_min", "age_max").str.replace("-120", "+")
        banded = panel.rows.filter(pl.col("age_min") < pl.col("age_max")).with_columns(band=band)
        labels = banded.sort("age_min", "age_max")["band"].unique(maintain_order=True).to_list()
        _bars(axes, banded, labels, banded["band"])
        axes.set_xlabel("Age band, as labelled")
    else:
        edges, floor = np.arange(oldest + 2) - 0.5, np.zeros(oldest + 1)
        for chosen, style in _layers(panel.rows):
            top = floor + np.bincount(
                panel.rows["age"].filter(chosen).drop_nulls(), minlength=oldest + 1
            )
            axes.stairs(top, edges, baseline=floor, fill=True, **style)
            floor = top
        if panel.before is not None:
            before = np.bincount(panel.before["age"].drop_nulls(), minlength=oldest + 1)[
                : oldest + 1
            ]
            axes.stairs(before, edges, color=INK, linewidth=0.7)
        axes.set(xlabel="Age (years)", xlim=(-1, oldest + 1))
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))


def _coarse(axes: Axes, panel: Panel) -> None:
    labels, values = panel.binned(panel.rows)
    totals = heights = _bars(axes, panel.rows, labels, values)
    if panel.before is not None:
        tally = counts(panel.binned(panel.before)[1])
        before = np.array([tally.get(label, 0) for label in labels])
        axes.bar(range(len(labels)), before, 0.75, fill=False, edgecolor=INK, linewidth=0.8)
        heights = np.maximum(totals, before)
    for place, (total, height) in (
        enumerate(zip(totals, heights, strict=True)) if len(labels) <= 12 else ()
    ):
        text = f"{total:,}" if height == total else f"{height:,}\n\N{DOWNWARDS ARROW}{total:,}"
        axes.annotate(
            text, (place, height), (0, 2), textcoords="offset points", ha="center", fontsize=7.5
        )
    name = {"face": "Age range", "body": "Gender", "scene": "People in the picture"}[panel.kind]
    axes.set(
        xlabel=name, ylim=(0, max(heights.max(), 1) * (1.14 if panel.before is None else 1.25))
    )


def _bars(axes: Axes, rows: pl.DataFrame, labels: list[str], values: pl.Series) -> np.ndarray:
    floor = np.zeros(len(labels), int)
    for chosen, style in _layers(rows):
        tally = counts(values.filter(chosen))
        heights = np.array([tally.get(label, 0) for label in labels])
        axes.bar(range(len(labels)), heights, 0.75, bottom=floor, **style)
        floor += heights
    ticks = [label.replace("-", "\N{EN DASH}") for label in labels]
    axes.set_xticks(range(len(labels)), ticks, fontsize=8, rotation=0 if len(labels) <= 9 else 45)
    return floor


def _layers(rows: pl.DataFrame) -> list[tuple[pl.Series, dict[str, Any]]]:
    """From the bottom up: each gender's rows, then its copies."""
    gender, is_copy = rows["gender"].fill_null("no gender label"), rows["parent_id"].is_not_null()
    return [
        (
            chosen,
            {"facecolor": colour, "edgecolor": "white", "linewidth": 0, "hatch": _HATCH * copies},
        )
        for label, colour in _GENDERS.items()
        for copies in (False, True)
        if (chosen := (gender == label) & (is_copy == copies)).any()
    ]


def _people(rows: pl.DataFrame) -> pl.Series:
    return (
        rows["boxes"]
        .list.eval(pl.element().struct.field("label") == "person")
        .list.sum()
        .fill_null(0)
    )
