"""The files that `predict` reads, and the names of their annotated versions."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from curation.core.errors import DataError, UsageError, first_few
from curation.core.images import is_image_name
from curation.pipeline.video.reader import RAW_STREAMS, holds_video

# A file with one of these endings that cannot be read is a fault. One with any other ending counts
# as a video only if it opens as one.
_VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".asf", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".dav", ".mjpeg", ".mjpg"),
    *RAW_STREAMS,
)
_LITTER = ("__macosx", "thumbs.db", "desktop.ini")


class Inputs(NamedTuple):
    annotated: dict[Path, str]
    """Each picture and video, with the name that its annotated version gets if that is free."""
    skipped: list[Path]
    """The folder's other files."""

    @property
    def has_video(self) -> bool:
        return not all(map(is_picture, self.annotated))


def is_picture(path: Path) -> bool:
    """An animation that FFmpeg reads is a video."""
    is_video = path.suffix.lower() in (".gif", ".png") and has_more_frames(path)
    return is_image_name(path.name) and not is_video


def has_more_frames(picture: Path) -> bool:
    """Whether it is an animation or has pages. What follows a phone's photo is no frame."""
    try:
        with Image.open(picture, formats=("GIF", "PNG", "WEBP", "TIFF")) as image:
            return bool(getattr(image, "is_animated", False))
    except Exception:  # Pillow's errors share no base class, and decoding reports them
        return False


def find_inputs(input: Path, output: Path) -> Inputs:
    """What to read for a picture, a video or a folder of them."""
    if not input.exists():
        raise UsageError(f"{input} does not exist. Expected a picture, a video, a folder or a URL.")
    root = input if input.is_dir() else input.parent
    if output.resolve() == root.resolve():
        raise UsageError(f"{output} holds the input. Give another folder for the results.")
    if not input.is_dir():
        return Inputs({input: _annotated_name(input, root)}, [])
    media: list[Path] = []
    skipped: list[Path] = []
    for path in _files(input, left_out={output.resolve()}):
        if _is_media(path):
            media.append(path)
        else:
            skipped.append(path)
    if not media:
        others = f", only {first_few(path.name for path in skipped)}" if skipped else ""
        raise DataError(f"{input} holds no picture and no video{others}.")
    return Inputs({path: _annotated_name(path, root) for path in media}, skipped)


def _files(folder: Path, left_out: set[Path]) -> Iterator[Path]:
    """The visible files at any depth, in order. Links are followed, and no folder comes twice."""
    left_out.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _LITTER:
            continue
        if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
            yield path
        elif path.resolve() not in left_out:
            yield from _files(path, left_out)


def _is_media(path: Path) -> bool:
    if not path.is_file():
        return False
    return is_image_name(path.name) or path.suffix.lower() in _VIDEO_SUFFIXES or holds_video(path)


def _annotated_name(path: Path, root: Path) -> str:
    suffixes = (".jpg", ".jpeg", ".png") if is_picture(path) else (".mp4",)
    name = path.relative_to(root)
    if name.suffix.lower() not in suffixes:
        name = name.with_suffix(suffixes[0])
    return name.as_posix()
