"""The options of an output that keeps no record of its own, such as a plot or a report."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from curation.core.files import write_text
from curation.core.formats.checksums import checked_json_text, read_checked_json
from curation.core.outputs import local_path
from curation.core.settings import as_option

log = logging.getLogger(__name__)

_NAME = ".curate-options"
_TYPED_AS = {"all_rows": "all"}


def say_kept(options: list[str]) -> None:
    if options:
        log.info('Kept from last time: %s. "--defaults" forgets this.', " ".join(options))


@contextmanager
def remembered(
    output: Path | str, options: Mapping[str, Any], defaults: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the options that were given now or the last time, and store them if all goes well.

    Args:
        output: The file or folder that the block writes. Once it is deleted, so are its options.
        options: Each is None if it was left out.
        defaults: Forget those of the last time.
    """
    output = local_path(output)
    given = {name: value for name, value in options.items() if value is not None}
    kept = {}
    if not defaults and output.exists() and _file_of(output).is_file():
        stored = read_checked_json(_file_of(output), 'Add "--defaults", and give every option.')
        kept = {name: stored[name] for name in options if name in stored and name not in given}
    say_kept([as_option(_TYPED_AS.get(name, name), value) for name, value in kept.items()])
    yield kept | given
    if kept or given:
        write_text(_file_of(output), checked_json_text(kept | given))
    else:
        _file_of(output).unlink(missing_ok=True)


def _file_of(output: Path) -> Path:
    if output.is_dir():
        return output / _NAME
    return output.with_name(f"{_NAME}-{output.name}")
