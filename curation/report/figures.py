"""The look of every plot, and saving one."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from curation.core.errors import UsageError

# Okabe and Ito's colours, which stay apart for colour-blind readers and in grey print.
ORANGE, BLUE, GREY, INK = "#E69F00", "#0072B2", "#BBBBBB", "#222222"
_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of this many inches. Draw and save it inside the block, where the style holds."""
    with matplotlib.rc_context(
        {
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.titlelocation": "left",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "axes.grid": True,
            "axes.grid.axis": "y",
            "grid.color": "#E8E8E8",
            "legend.frameon": False,
            "text.parse_math": False,  # names are the user's
            "pdf.fonttype": 42,  # publishers refuse Type 3
            "svg.hashsalt": "curate",
        }
    ):
        yield Figure((width, height), layout="constrained")


def format_of(path: Path) -> str:
    format = path.suffix.lower().removeprefix(".")
    if format not in _UNDATED:
        raise UsageError(f"{path} must end in .png, .svg or .pdf.")
    return format


def as_bytes(drawn: Figure, format: str) -> bytes:
    dots_per_inch = min(200, 30_000 / drawn.get_figheight())
    content = BytesIO()
    drawn.savefig(content, format=format, dpi=dots_per_inch, metadata=_UNDATED[format])
    return content.getvalue()
