"""Writing the demo's files."""

from pathlib import Path
from typing import Any

from curation.core.images import Pixels, encode

# A MATLAB file starts with 116 bytes of free text, into which scipy puts the time.
MATLAB_HEADER = b"MATLAB 5.0 MAT-file".ljust(116)


def write(path: Path, *lines: str | bytes) -> Path:
    """Lines of text, or bytes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = [line if isinstance(line, bytes) else f"{line}\n".encode() for line in lines]
    path.write_bytes(b"".join(parts))
    return path


def save(path: Path, pixels: Pixels, quality: int = 90) -> Path:
    """A picture, as PNG if the path says so and otherwise as JPEG."""
    return write(path, encode(pixels, "png" if path.suffix == ".png" else "jpeg", quality))


def save_matlab(path: Path, variables: dict[str, Any]) -> Path:
    """A MATLAB file whose bytes are the same each time."""
    from scipy.io import savemat

    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, variables)
    return write(path, MATLAB_HEADER, path.read_bytes()[len(MATLAB_HEADER) :])
