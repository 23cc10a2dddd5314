"""`shards/NAME` as a stage's output: whether it is whole, and which of its files are curate's."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from curation.core.errors import CurateError, DamagedError, UsageError, first_few
from curation.core.files import write_text
from curation.core.formats.checksums import BLANK_SEAL, seal, seal_holds
from curation.core.formats.shards import CARD_NAME, INDEX_NAME, SUMS_NAME, Shards
from curation.core.outputs import OutputFolder
from curation.workflow.engine.store import Record
from curation.workflow.engine.workspace import Workspace

_BESIDE_THE_SHARDS = (INDEX_NAME, CARD_NAME, SUMS_NAME)


@dataclass(frozen=True)
class ShardFolder:
    """`shards/NAME`."""

    path: Path

    @classmethod
    def of(cls, space: Workspace, name: str) -> "ShardFolder":
        return cls(space.shards(name))

    @property
    def record(self) -> Record:
        provenance = Shards.open(self.path).provenance
        return Record(**{key: value for key, value in provenance.items() if key != "after"})

    def exists(self) -> bool:
        OutputFolder(self.path).finish_replacing()
        return (self.path / INDEX_NAME).is_file()

    def claim(self) -> None:
        self.files().claim(_BESIDE_THE_SHARDS)
        self.refuse_rewritten()

    def refuse_rewritten(self) -> None:
        shards = [self.path / name for name in self.files().ours() if name.endswith(".parquet")]
        rewritten = list(filter(_is_another_programs, shards))
        if rewritten:
            raise UsageError(
                f"Nothing was written, because another program has saved {first_few(rewritten, 3)} "
                "since curate did. Move it away, or delete it."
            )

    def verify(self) -> None:
        shards = Shards.open(self.path)
        for file in shards.files:
            shards.checked(file)
        for name in _BESIDE_THE_SHARDS:
            if not (self.path / name).exists():
                raise DamagedError(f'{self.path / name} is missing. Run "curate shard".')

    def digest(self) -> str:
        return Shards.open(self.path).digest

    def files(self) -> OutputFolder:
        """The folder, knowing what its index proves to be ours."""
        folder = OutputFolder(self.path)
        try:
            shards = Shards.open(self.path)
        except CurateError:
            # A damaged index is still ours if it lies among our shards.
            has_ours = any(name.endswith(".parquet") for name in folder.ours())
            return OutputFolder(self.path, [INDEX_NAME] if has_ours else [])
        proven = [INDEX_NAME, *(file.path for file in shards.files)]
        if _has_its_own_sums(shards):
            proven.append(SUMS_NAME)
        if (self.path / CARD_NAME).is_file() and seal_holds(self.path / CARD_NAME):
            proven.append(CARD_NAME)
        return OutputFolder(self.path, proven)

    @property
    def waiting(self) -> Path:
        """Whole files wait here, so that a killed run goes on from them."""
        return self.path / ".curate-finished"

    def discard_unfinished(self) -> None:
        """Delete the files that a killed run has left."""
        shutil.rmtree(self.waiting, ignore_errors=True)


def write_card(path: Path, text: str) -> None:
    """Its checksum tells an edited card from curate's, also where the receipt was not copied."""
    write_text(path, f"{text}\n<!-- {BLANK_SEAL} -->\n")
    seal(path)


def _has_its_own_sums(shards: Shards) -> bool:
    sums = shards.folder / SUMS_NAME
    return sums.is_file() and sums.read_bytes().split() == shards.sums_text().encode().split()


def _is_another_programs(path: Path) -> bool:
    """Whether a shard was saved anew, and not just damaged.

    Other writers keep statistics of their columns, and curate keeps none.
    """
    try:
        metadata = pq.read_metadata(path)
        if not metadata.num_row_groups:
            return False
        group = metadata.row_group(0)
        return any(group.column(number).is_stats_set for number in range(group.num_columns))
    except (pa.ArrowException, OSError, ValueError):
        return False
