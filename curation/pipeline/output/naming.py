"""The name of each input's annotated file, which no other input's result may have.

An input is a file with a certain content in a certain place. A copy is another input, and so is a
new recording under an old name. A file that has been moved is the same one.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from curation.core.files import file_sha256, storable
from curation.core.formats.checksums import checked_json_text, read_checked_json
from curation.pipeline.output.results import ANOTHER_FOLDER, Results

log = logging.getLogger(__name__)

_INPUTS = ".curate-inputs"


class _Input(NamedTuple):
    path: str  # from the output folder, so that the two can be moved together
    sha256: str


def name_outputs(results: Results, wanted: Mapping[Path, str]) -> dict[Path, str]:
    """Each input's name from its last run, or else the one it wants, with a number if need be."""
    folder = results.folder
    home = folder.path.resolve()
    owners = results.owners()
    inputs = {path: _input_at(path, home) for path in wanted}
    known = {
        name: input
        for name, input in _read_inputs(home).items()
        if ("output", storable(name)) in owners or (home / name).exists()
    }
    read = {_identity(path) for path in wanted}
    reusable = {name: input for name, input in known.items() if _identity(home / name) not in read}
    names = _earlier_names(inputs, reusable, home)
    taken = read | {_identity(home / name) for name in known}
    for path in wanted:
        if path in names:
            continue
        # Lines that name only their input claim the annotated file of its name.
        ran_before = ("input", storable(str(path))) in owners
        names[path] = next(
            name
            for name in _numbered(wanted[path])
            if _identity(home / name) not in taken and (ran_before or not folder.is_ours(name))
        )
        taken.add(_identity(home / names[path]))
        if wanted[path] in known:
            shown = (folder.path / wanted[path], storable(str(path)), folder.path / names[path])
            log.info("%s is another input's result, so that of %s is %s.", *shown)
    folder.claim(names.values())
    known |= {name: inputs[path] for path, name in names.items()}
    # Before any result is written, so that a killed run leaves none without its input.
    with folder.file(_INPUTS) as partial:
        rows = [[_escaped(name), _escaped(path), sha256] for name, (path, sha256) in known.items()]
        partial.write_text(checked_json_text({"inputs": rows}), encoding="utf-8")
    return {path: names[path] for path in wanted}


def _earlier_names(
    inputs: Mapping[Path, _Input], known: Mapping[str, _Input], home: Path
) -> dict[Path, str]:
    in_place = defaultdict(list)
    moved = defaultdict(list)
    for name, input in known.items():
        if (home / input.path).exists():
            in_place[input].append(name)
        else:
            moved[input.sha256].append(name)
    names = {}
    for path, input in inputs.items():
        earlier = in_place[input] or moved[input.sha256]
        if earlier:
            names[path] = earlier.pop(0)
    return names


def _input_at(path: Path, home: Path) -> _Input:
    try:
        sha256 = file_sha256(path)
    except OSError:  # the attempt to read it reports that
        sha256 = ""
    place = path.resolve()
    is_on_one_drive = place.anchor == home.anchor
    return _Input(os.path.relpath(place, home) if is_on_one_drive else str(place), sha256)


def _read_inputs(folder: Path) -> dict[str, _Input]:
    if not (folder / _INPUTS).exists():
        return {}
    rows = read_checked_json(folder / _INPUTS, ANOTHER_FOLDER)["inputs"]
    return {_unescaped(name): _Input(_unescaped(path), sha256) for name, path, sha256 in rows}


def _escaped(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return quote(os.fsencode(name))


def _unescaped(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name))


def _numbered(name: str) -> Iterator[str]:
    yield name
    path = PurePosixPath(name)
    for number in count(2):
        yield str(path.with_stem(f"{path.stem}-{number}"))


def _identity(path: Path) -> str:
    """The same for two names of one file, also on a disk that ignores case."""
    return str(path.resolve()).casefold()
