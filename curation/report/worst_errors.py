"""A sheet of the pictures with the worst estimates. Its captions have only what shards have."""

import textwrap
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from numpy.typing import NDArray

from curation.core.ages import MAX_AGE
from curation.core.formats.stored_pictures import StoredPictures
from curation.core.images import Pixels, decode
from curation.report.figures import as_bytes, figure
from curation.scoring.estimates import Estimates, Values

_TO = "\N{RIGHTWARDS ARROW}"
_COLUMNS = 8
_AGE_ERRORS = 24
_GENDER_ERRORS = 16
_CELL_INCHES = 1.15
# Lengths in widths of a cell.
_PICTURE = 0.92
_LINE = 1.3
_TITLE = 0.25
_ID_CHARACTERS = 28  # in a line


def worst_errors_png(predictions: pa.Table, pictures: StoredPictures) -> bytes:
    rows = Estimates.of(predictions)
    how_wrong = np.where(rows.gender_hits == 0, np.abs(rows.estimated_female - rows.female), 0)
    sections = {
        "Ages furthest from their label": (_worst(rows.years_off, _AGE_ERRORS), _age_caption),
        "Wrong genders, the surest first": (_worst(how_wrong, _GENDER_ERRORS), _gender_caption),
    }
    with figure(_COLUMNS * _CELL_INCHES, 1) as drawn:
        drawn.set_layout_engine("none")
        axes = drawn.add_axes((0.01, 0, 0.99, 1))
        top = 0.05
        for title, (places, caption) in sections.items():
            if not len(places):
                continue
            axes.text(0, top, f"{title} (label {_TO} estimate)", va="top", size=11)
            for number, row in enumerate(predictions.take(places).to_pylist()):
                line, left = divmod(number, _COLUMNS)
                corner = (left, top + _TITLE + line * _LINE)
                _tile(axes, corner, decode(pictures[row["row"]]), caption(row), row["sample_id"])
            top += _TITLE + np.ceil(len(places) / _COLUMNS) * _LINE
        note = "This sheet shows real people."
        axes.text(0, top, note if axes.images else "No estimate is wrong.", va="top")
        height = top + _TITLE
        axes.set(xlim=(0, _COLUMNS), ylim=(height, 0))
        axes.set_axis_off()
        drawn.set_figheight(height * _CELL_INCHES)
        return as_bytes(drawn, "png")


def _worst(errors: Values, count: int) -> NDArray[np.intp]:
    wrong = np.flatnonzero(errors > 0)
    return wrong[np.argsort(-errors[wrong], kind="stable")[:count]]


def _tile(
    axes: Axes, corner: tuple[float, float], pixels: Pixels, caption: str, sample_id: str
) -> None:
    left, top = corner
    height, width = np.array(pixels.shape[:2]) * _PICTURE / max(pixels.shape[:2])
    extent = (left, left + width, top + height, top)
    axes.imshow(pixels, extent=extent, interpolation="nearest", aspect="auto")
    below = top + height + 0.02
    axes.text(left, below, caption, va="top", size=6.5)
    axes.text(left, below + 0.1, textwrap.fill(sample_id, _ID_CHARACTERS), va="top", size=4.5)


def _age_caption(row: dict[str, Any]) -> str:
    label = str(row["age_min"])
    if row["age_max"] > row["age_min"]:
        label += "+" if row["age_max"] == MAX_AGE else f"-{row['age_max']}"
    return f"{label} {_TO} {row['estimated_age']:.0f}"


def _gender_caption(row: dict[str, Any]) -> str:
    if row["gender"] == "female":
        return f"female {_TO} {1 - row['estimated_female']:.0%} male"
    return f"male {_TO} {row['estimated_female']:.0%} female"
