"""Finding the samples of a set of shards by what someone else calls them: an id, a file or a hash.

`lookup.py` finds one sample in a manifest. This finds a whole table's, in time linear in its rows.
"""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import polars as pl

from curation.core.formats.shards import Shards
from curation.core.images import is_image_name
from curation.core.schema import SPLITS
from curation.steps.sharing import shared_ids
from curation.workflow.engine.workspace import Workspace
from curation.workflow.shards import home_of

Index = defaultdict[str, set[str]]


class _Sample(NamedTuple):
    shared_id: str
    """As the shards have it, if they do."""
    sha256: str | None
    ids: set[str]
    paths: list[str]


class SampleNames:
    """Shards hold no paths. Those come from the manifests of their workspace, if it is at hand.

    Samples of other splits and excluded ones are known too, so that a file is never taken for its
    namesake in another folder.
    """

    def __init__(self, shards: Shards, space: Workspace) -> None:
        self._shards = shards
        self._space = home_of(shards, space)

    def find(self, name: str) -> set[str]:
        """The ids of the samples that fit the name best."""
        for exact in (name, name.lower()):
            if exact in self._by_id_or_hash:
                return self._by_id_or_hash[exact]
        whole, ends = self._by_path
        path = _plain(name)
        for spelling in dict.fromkeys((path, _without_extension(path))):
            # The name may lack the first folders, or start with those of another machine.
            found = whole.get(spelling) or ends.get(spelling)
            found = found or next(filter(None, map(whole.get, _ends(spelling))), None)
            if found:
                return found
        return set()

    @cached_property
    def _samples(self) -> list[_Sample]:
        samples: dict[str, _Sample] = {}
        for split in SPLITS:
            shared = self._shards.shared_labels(split, ["sample_id"])["sample_id"].to_pylist()
            stored = self._shards.labels(split, ["sample_id", "sha256", "parent_id"]).to_pylist()
            for shared_id, row in zip(shared, stored, strict=True):
                if row["parent_id"] is None:
                    samples[shared_id] = _Sample(shared_id, row["sha256"], {row["sample_id"]}, [])
        sources = {key.partition("/")[0] for key in samples}
        for sample_id, shared_id, sha256, path in self._ingested(sources):
            if shared_id not in samples or samples[shared_id].sha256 != sha256:
                shared_id = f"{sample_id} "  # it is not in the shards, or its id has passed on
            sample = samples.setdefault(shared_id, _Sample(shared_id, sha256, set(), []))
            sample.ids.add(sample_id)
            sample.paths.extend(filter(None, [path]))
        return list(samples.values())

    def _ingested(self, sources: set[str]) -> Iterator[tuple[str, str | None, str, str | None]]:
        """Each sample's id, shared id, hash and path. A duplicate has no shared id."""
        pool = self._space.manifest(self._shards.kind)
        duplicates = []
        if pool.exists():
            excluded = pool.read("sample_id", "excluded")
            duplicates = excluded.filter(excluded="duplicate")["sample_id"].to_list()
        for source, manifest in self._space.sources().items():
            if source in sources:
                rows = manifest.read("sample_id", "sha256", "descriptor", "path")
                shared = pl.when(~pl.col("sample_id").is_in(duplicates)).then(shared_ids(rows))
                yield from rows.select("sample_id", shared, "sha256", "path").rows()

    @cached_property
    def _by_id_or_hash(self) -> Index:
        index: Index = defaultdict(set)
        for sample in self._samples:
            for key in filter(None, (*sample.ids, sample.sha256)):
                index[key].add(sample.shared_id)
        return index

    @cached_property
    def _by_path(self) -> tuple[Index, Index]:
        """The samples by each whole name, and by each name less its first folders."""
        whole: Index = defaultdict(set)
        ends: Index = defaultdict(set)
        for sample_id, _, ids, files in self._samples:
            source = sample_id.partition("/")[0]
            names = [*(each.partition("/")[2] for each in ids), *files]
            paths = set(map(_plain, names))
            for path in paths | set(map(_without_extension, paths)):
                whole[path].add(sample_id)
                whole[f"{source}/{path}"].add(sample_id)
                for end in _ends(path):
                    ends[end].add(sample_id)
        return whole, ends


def _plain(path: str) -> str:
    folded = unicodedata.normalize("NFC", path).casefold()
    return posixpath.normpath(folded.replace("\\", "/"))


def _without_extension(path: str) -> str:
    """UTKFace's files end in `.jpg.chip.jpg`."""
    while is_image_name(path) and "." in path:
        path = path.rpartition(".")[0].removesuffix(".chip")
    return path


def _ends(path: str) -> Iterator[str]:
    """`b/c` and then `c`, for `a/b/c`."""
    while "/" in path:
        path = path.partition("/")[2]
        yield path
