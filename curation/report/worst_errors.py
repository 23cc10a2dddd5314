"""A sheet of the pictures with the worst estimates. Its captions have only what shards have."""

import textwrap

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from curation.core.ages import age_or_band
from curation.core.formats.stored_pictures import StoredPictures
from curation.core.images import Pixels, decode
from curation.core.label_numbers import Values, answers, by_word, numbered_words
from curation.core.labels import Label, further
from curation.report.figures import as_bytes, figure
from curation.scoring.estimates import Estimates

_TO = "\N{RIGHTWARDS ARROW}"
_COLUMNS = 8
_AGE_ERRORS = 24
_WORD_ERRORS = 16
_CELL_INCHES = 1.15
# Lengths in widths of a cell.
_PICTURE = 0.92
_LINE = 1.3
_TITLE = 0.25
_ID_CHARACTERS = 28  # in a line


def worst_errors_png(predictions: pa.Table, pictures: StoredPictures) -> bytes:
    rows = Estimates.of(predictions)
    how_wrong = np.array([_how_wrong(rows, label) for label in rows.truths])  # labels x rows
    worst_label = [list(rows.truths)[place] for place in how_wrong.argmax(0)]
    of_ages = _worst(rows.years_off, _AGE_ERRORS)
    of_words = _worst(how_wrong.max(0), _WORD_ERRORS)
    sections = {
        "Ages furthest from their label": {row: _age_caption(rows, row) for row in of_ages},
        "Wrong answers, the surest first": {
            row: _word_caption(rows, row, worst_label[row]) for row in of_words
        },
    }
    with figure(_COLUMNS * _CELL_INCHES, 1) as drawn:
        drawn.set_layout_engine("none")
        axes = drawn.add_axes((0.01, 0, 0.99, 1))
        top = 0.05
        for title, captions in sections.items():
            if not captions:
                continue
            axes.text(0, top, f"{title} (label {_TO} estimate)", va="top", size=11)
            for number, (place, caption) in enumerate(captions.items()):
                [row] = predictions.slice(place, 1).to_pylist()
                line, left = divmod(number, _COLUMNS)
                corner = (left, top + _TITLE + line * _LINE)
                _tile(axes, corner, decode(pictures[row["row"]]), caption, row["sample_id"])
            top += _TITLE + np.ceil(len(captions) / _COLUMNS) * _LINE
        note = "This sheet shows real people."
        axes.text(0, top, note if axes.images else "No estimate is wrong.", va="top")
        height = top + _TITLE
        axes.set(xlim=(0, _COLUMNS), ylim=(height, 0))
        axes.set_axis_off()
        drawn.set_figheight(height * _CELL_INCHES)
        return as_bytes(drawn, "png")


def _worst(errors: Values, count: int) -> list[int]:
    wrong = np.flatnonzero(errors > 0)
    return list(wrong[np.argsort(-errors[wrong], kind="stable")[:count]])


def _tile(
    axes: Axes, corner: tuple[float, float], pixels: Pixels, caption: str, sample_id: str
) -> None:
    left, top = corner
    height, width = np.array(pixels.shape[:2]) * _PICTURE / max(pixels.shape[:2])
    extent = (left, left + width, top + height, top)
    axes.imshow(pixels, extent=extent, interpolation="nearest", aspect="auto")
    below = top + height + 0.02
    axes.text(left, below, caption, va="top", size=6.5)
    below += 0.1 * len(caption.splitlines())
    axes.text(left, below, textwrap.fill(sample_id, _ID_CHARACTERS), va="top", size=4.5)


def _how_wrong(rows: Estimates, label: Label) -> Values:
    """How sure the model is of each wrong answer; 0 for the others."""
    return np.where(rows.hits(label) == 0, by_word(rows.chances[label]).max(1), 0)


def _age_caption(rows: Estimates, row: int) -> str:
    label = age_or_band(int(rows.age_min[row]), int(rows.age_max[row]), "-")
    return f"{label} {_TO} {rows.estimated_age[row]:.0f}"


def _word_caption(rows: Estimates, row: int, label: Label) -> str:
    words = (*numbered_words(label), "another")  # which is number -1
    chances = rows.chances[label][[row]]
    [true] = answers(rows.truths[label][[row]])
    [given] = answers(chances)
    name = f"{label.name}\n" if further([label]) else ""
    return f"{name}{words[true]} {_TO} {by_word(chances).max():.0%} {words[given]}"
