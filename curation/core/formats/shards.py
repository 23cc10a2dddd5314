"""The shard format: Parquet files of encoded pictures, and `shards.json`, which lists and describes them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from curation.core.errors import DataError, UsageError
from curation.core.files import file_sha256, json_sha256
from curation.core.formats.schema import MANIFEST, Kind, Split
from curation.core.vision.framing import Preprocessing

FORMAT_VERSION = 1
INDEX_NAME = "shards.json"

CARRIED = (
    "sample_id",
    "source",
    "age",
    "age_min",
    "age_max",
    "gender",
    "subject_id",
    "group_id",
    "parent_id",
    "attributes",
    "sha256",
    "descriptor",
)
# As in the manifest, but clipped, in the stored picture's pixels, and with one box to a person.
SCENE_BOX = pa.struct(
    [
        ("label", pa.string()),
        ("xyxy", pa.list_(pa.float32())),
        ("ignore", pa.bool_()),
        ("person", pa.int32()),
    ]
)


def shard_schema(kind: Kind) -> pa.Schema:
    """The columns, with the note that makes `datasets` decode the pictures. It infers the other features."""
    fields = [("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())]))]
    fields += [(name, MANIFEST.field(name).type) for name in CARRIED]
    fields += [("boxes", pa.list_(SCENE_BOX))] if kind == "scene" else []
    return pa.schema(
        fields, {"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}
    )


@dataclass(frozen=True)
class ShardFile:
    path: str  # relative to the folder
    split: Split
    rows: int
    sha256: str


@dataclass(frozen=True)
class Shards:
    """A folder of shards, as its index describes it.

    Faces and bodies have exactly the size of `preprocessing`. Scenes keep their shape, within that size.
    """

    folder: Path
    kind: Kind
    preprocessing: Preprocessing
    ranges: str
    files: tuple[ShardFile, ...]
    provenance: dict[str, Any]

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        path = folder / INDEX_NAME
        if not path.is_file():
            raise UsageError(
                f'{folder} holds no shards: it has no {INDEX_NAME}. "curate shard" writes shards/NAME.'
            )
        try:
            index = json.loads(path.read_bytes())
            if index["format_version"] > FORMAT_VERSION:
                raise DataError(
                    f"{folder} was written by a newer curate (format {index['format_version']}). Upgrade."
                )
            files = tuple(ShardFile(**file) for file in index["files"])
            preprocessing = Preprocessing(**index["preprocessing"])
            return cls(
                folder, index["kind"], preprocessing, index["ranges"], files, index["provenance"]
            )
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f'{path} is damaged ({error!r}). Run "curate shard" again.') from error

    def index(self) -> dict[str, Any]:
        """The content of `shards.json`."""
        return {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "preprocessing": vars(self.preprocessing),
            "ranges": self.ranges,
            "files": [vars(file) for file in self.files],
            "provenance": self.provenance,
        }

    @property
    def digest(self) -> str:
        """Changes when any row or picture does."""
        return json_sha256([vars(file) for file in self.files])

    @property
    def framed(self) -> bool:
        """False for faces of which no source was framed."""
        framings = {settings.get("framing") for settings in self.provenance["after"].values()}
        return self.kind != "face" or framings - {None} != {"none"}

    @property
    def jpeg_quality(self) -> int | None:
        settings = self.provenance["settings"]
        return settings["quality"] if settings["format"] == "jpeg" else None

    def files_of(self, split: Split) -> list[ShardFile]:
        return [file for file in self.files if file.split == split]

    def rows(self, split: Split) -> int:
        return sum(file.rows for file in self.files_of(split))

    def checked(self, file: ShardFile) -> pq.ParquetFile:
        """Open a shard once its checksum has held."""
        path = self.folder / file.path
        if not path.is_file() or file_sha256(path) != file.sha256:
            fault = (
                f"damaged: its checksum is not the one in {INDEX_NAME}"
                if path.is_file()
                else "missing"
            )
            raise DataError(f'{path} is {fault}. Copy it again, or run "curate shard".')
        return pq.ParquetFile(path)
