"""Finding the samples of a set of shards by what someone else calls them: an id, a file or a hash.

`lookup.py` finds one sample in a manifest. This finds a whole table's, in time linear in its rows.
"""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from curation.core.formats.schema import SPLITS
from curation.core.formats.shards import Shards
from curation.core.images import is_image_name
from curation.core.pseudonyms import sample_pseudonym
from curation.workflow.workspace import Workspace, open_workspace

Index = defaultdict[str, set[str]]


class SampleNames:
    """Shards hold no paths. Those come from the manifests of their workspace, if it is at hand.

    Samples of other splits and excluded ones are known too, so that a file is never taken for its
    namesake in another folder.
    """

    def __init__(self, shards: Shards, space: Workspace) -> None:
        self._shards = shards
        home = shards.folder.absolute().parent
        is_in_a_workspace = home.name == "shards" and (home.parent / "manifests").is_dir()
        self._space = open_workspace(home.parent) if is_in_a_workspace else space

    def find(self, name: str) -> set[str]:
        """The ids of the samples that fit the name best."""
        for exact in (sample_pseudonym(name), name.lower()):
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
    def _samples(self) -> list[tuple[str, str | None, list[str]]]:
        """Each sample's id, as the shards have it if they do, its file's hash, and its names."""
        samples: dict[str, tuple[str, str | None, list[str]]] = {}
        for split in SPLITS:
            labels = self._shards.labels(split, ["sample_id", "subject_id", "sha256", "parent_id"])
            shared_ids = self._shards.shareable(labels)["sample_id"].to_pylist()
            for shared_id, row in zip(shared_ids, labels.to_pylist(), strict=True):
                if row["parent_id"] is None:
                    names = [row["sample_id"].partition("/")[2]]
                    samples[sample_pseudonym(shared_id)] = (shared_id, row["sha256"], names)
        sources = {key.partition("/")[0] for key in samples}
        for source, manifest in self._space.sources().items():
            if source not in sources:
                continue
            for sample_id, sha256, path in manifest.read("sample_id", "sha256", "path").rows():
                key = sample_pseudonym(sample_id)
                _, known_sha256, names = samples.setdefault(key, (sample_id, sha256, []))
                if sha256 == known_sha256:  # else the id has passed to another picture
                    names.extend(filter(None, [sample_id.partition("/")[2], path]))
        return list(samples.values())

    @cached_property
    def _by_id_or_hash(self) -> Index:
        index: Index = defaultdict(set)
        for sample_id, sha256, _ in self._samples:
            index[sample_pseudonym(sample_id)].add(sample_id)
            if sha256:
                index[sha256].add(sample_id)
        return index

    @cached_property
    def _by_path(self) -> tuple[Index, Index]:
        """The samples by each whole name, and by each name less its first folders."""
        whole: Index = defaultdict(set)
        ends: Index = defaultdict(set)
        for sample_id, _, names in self._samples:
            source = sample_id.partition("/")[0]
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
