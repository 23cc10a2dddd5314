"""The one decoder: a file's bytes to upright 8-bit RGB."""

import bz2
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from curation.core.choices import ImageFormat
from curation.core.errors import DataError, require_extra

Pixels = NDArray[np.uint8]  # height x width x RGB

MAX_PIXELS = 80_000_000  # CrowdHuman's largest picture has 77.8 million
MAX_FILE_BYTES = 512 * 2**20
PHONE_SUFFIXES = (".heic", ".heif", ".hif", ".avif", ".mpo")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".tif", ".tiff"),
    *(".bmp", ".ppm", ".pgm", ".ppm.bz2"),
    *PHONE_SUFFIXES,
)
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "TIFF", "GIF", "AVIF")  # JPEG includes MPO
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs")
_SHARED_BRANDS = (b"mif1", b"msf1")  # of HEIC and AVIF alike
_HEADER_BYTES = 256  # enough for a file's brands
_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height

# Pillow warns of broken EXIF, which it then skips, and of sizes that `Picture` refuses anyway.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


class UnreadableImageError(DataError):
    """A picture that cannot be used. `reason` is the word for a manifest's `excluded` column."""

    def __init__(self, message: str, reason: str = "unreadable") -> None:
        super().__init__(message)
        self.reason = reason


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_bytes(path: Path | str) -> bytes:
    """A picture file's content, unless it is too large to be one or its decoder is missing."""
    # Making a Path costs as much as reading a small file.
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        if file.seek(0, 2) > MAX_FILE_BYTES:
            raise UnreadableImageError(
                f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", "oversized"
            )
        file.seek(0)
        data = file.readall()
    _require_decoder(data, path)
    return data


def require_decoder(path: Path | str) -> None:
    """Stop as `read_bytes` would for want of a decoder, after reading only the file's header."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        _require_decoder(file.read(_HEADER_BYTES), path)


class Picture:
    """An opened picture whose size is known and whose pixels are not decoded yet."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.height, self.width = self._plain_jpeg_size or self._upright_size()
        if self.width * self.height > MAX_PIXELS:
            raise _oversized()

    def pixels(self, min_scale: float = 1) -> Pixels:
        """Decode. A JPEG may come out at a half, a quarter or an eighth, but above `min_scale`."""
        factor = reduction(min_scale)
        if self._plain_jpeg_size:
            height, width = (math.ceil(side / factor) for side in self._plain_jpeg_size)
            with suppress(ValueError):  # Pillow then decides whether the flaw is harmless
                pixels = simplejpeg.decode_jpeg(self._data, min_height=height, min_width=width)
                return cast(Pixels, pixels)
        try:
            return self._pixels_by_pillow(factor)
        except UnreadableImageError:
            if not _lacks_only_its_end_marker(self._data):
                raise
            return Picture(self._data + _JPEG_END).pixels(min_scale)

    def _pixels_by_pillow(self, factor: int) -> Pixels:
        image = self._image
        if factor > 1 and self._data.startswith(_JPEG_START):
            image = self._opened()  # a draft cannot be undone, and the next call may want more
        with _as_damage():
            if factor > 1:
                image.draft(None, (max(image.width // factor, 1), max(image.height // factor, 1)))
            image.load()
            return _to_rgb(image if self._orientation == 1 else ImageOps.exif_transpose(image))

    @cached_property
    def _plain_jpeg_size(self) -> tuple[int, int] | None:
        """Most samples are small JPEGs with no EXIF, where Pillow would double libjpeg's time."""
        if self._data.startswith(_JPEG_START) and b"Exif\0\0" not in self._data:
            with suppress(ValueError, KeyError):
                height, width, colours, _ = simplejpeg.decode_jpeg_header(self._data)
                return (height, width) if colours in ("YCbCr", "Gray") else None
        return None

    @cached_property
    def _image(self) -> Image.Image:
        return self._opened()

    def _opened(self) -> Image.Image:
        data = self._data
        formats = _heic_formats() if _is_heic(data) else _FORMATS
        try:
            if data.startswith(b"BZh"):  # FERET's .ppm.bz2
                data = bz2.BZ2Decompressor().decompress(data, MAX_FILE_BYTES)
            return Image.open(BytesIO(data), formats=formats)
        except Image.DecompressionBombError:
            raise _oversized() from None
        except MemoryError:
            raise
        except Exception as error:  # Pillow's plugins raise many unrelated types for damage
            raise UnreadableImageError("not a picture" if data else "the file is empty") from error

    @cached_property
    def _orientation(self) -> int:
        if self._image.format == "PNG":  # its EXIF may follow its pixels
            with _as_damage():
                self._image.load()
        try:
            return int(self._image.getexif().get(ExifTags.Base.Orientation, 1))
        except Exception:  # viewers show a picture with damaged EXIF as it is stored
            return 1

    def _upright_size(self) -> tuple[int, int]:
        width, height = self._image.size
        if width * height > MAX_PIXELS:
            raise _oversized()
        # Pillow turns a TIFF itself, and reports the turned size.
        if self._image.format != "TIFF" and self._orientation in _QUARTER_TURNS:
            return width, height
        return height, width


def reduction(min_scale: float) -> int:
    """By how much a JPEG's decoder can shrink a picture and stay above `min_scale`."""
    return next((factor for factor in (8, 4, 2) if factor * min_scale < 1), 1)


def decode(data: bytes) -> Pixels:
    """A picture file's pixels, upright, as height x width x RGB.

    Args:
        data: The file's bytes.
    """
    return Picture(data).pixels()


def encode(pixels: Pixels, format: ImageFormat = "jpeg", quality: int = 95) -> bytes:
    options = (cv2.IMWRITE_JPEG_QUALITY, quality) if format == "jpeg" else ()
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(f".{format}", bgr, options)[1].tobytes()


def _is_heic(data: bytes) -> bool:
    """By the brands in the file's first box, since phones and apps also name such a file .jpg."""
    if data[4:8] != b"ftyp":
        return False
    box = data[: min(int.from_bytes(data[:4]), _HEADER_BYTES)]
    is_avif = b"avif" in box or b"avis" in box
    brand = data[8:12]
    return brand in _HEIC_BRANDS or (brand in _SHARED_BRANDS and not is_avif)


def _require_decoder(data: bytes, path: Path | str) -> None:
    """The picture is not at fault, so this is no `DataError`, which callers count and pass over."""
    if _is_heic(data):
        require_extra("heic", "pillow_heif", needed_by=f"{path} is a HEIC picture, which")


@cache
def _heic_formats() -> tuple[str, ...]:
    """Pillow's name for HEIC, whose decoder is loaded only once it is needed."""
    require_extra("heic", "pillow_heif", needed_by="A HEIC picture")
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return ("HEIF",)


def _lacks_only_its_end_marker(data: bytes) -> bool:
    if not data.startswith(_JPEG_START) or data.endswith(_JPEG_END):
        return False
    try:
        # Pillow would fill in what a truncated file lacks. This decoder refuses to.
        simplejpeg.decode_jpeg(data + _JPEG_END, min_height=1, min_width=1, strict=True)
    except ValueError:
        return False
    return True


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:  # no fault of the picture
        raise
    except Exception as error:
        raise UnreadableImageError(f"the picture is damaged ({error})") from error


def _oversized() -> UnreadableImageError:
    return UnreadableImageError(f"the picture has more than {MAX_PIXELS:,} pixels", "oversized")


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
