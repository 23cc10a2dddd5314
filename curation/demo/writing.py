"""Writing the demo's files."""

from pathlib import Path

from curation.core.images import Pixels, encode


def write(path: Path, *lines: str | bytes) -> Path:
    """Lines of text, or bytes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"".join(line if isinstance(line, bytes) else f"{line}\n".encode() for line in lines)
    )
    return path


def save(path: Path, pixels: Pixels, quality: int = 90) -> Path:
    return write(path, encode(pixels, "png" if path.suffix == ".png" else "jpeg", quality))
