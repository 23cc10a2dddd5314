"""The options of an output that keeps no record of its own, such as a plot or a report."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from curation.core.files import write_text
from curation.core.formats.checksums import checked_json_text, read_checked_json
from curation.core.outputs import local_path
from curation.core.settings import Settings

log = logging.getLogger(__name__)

_NAME = ".curate-options"

S = TypeVar("S", bound=Settings)


def say_kept(options: list[str]) -> None:
    if options:
        log.info('Kept from last time: %s. "--defaults" forgets this.', " ".join(options))


@contextmanager
def remembered(
    output: Path | str, settings: type[S], given: Mapping[str, Any], defaults: bool = False
) -> Iterator[S]:
    """Yield the options that were given now or the last time, and store them if all goes well.

    Args:
        output: The file or folder that the block writes. Once it is deleted, so are its options.
        settings: Its fields with `exclude=True` count for one call only.
        defaults: Forget those of the last time.
    """
    output = local_path(output)
    lasting = [name for name, field in settings.model_fields.items() if not field.exclude]
    kept = {}
    if not defaults and output.exists() and _file_of(output).is_file():
        stored = read_checked_json(_file_of(output), 'Add "--defaults", and give every option.')
        kept = {name: stored[name] for name in lasting if name in stored and name not in given}
    say_kept([settings.as_option(name, value) for name, value in kept.items()])
    yield settings(**kept, **given)
    kept |= {name: given[name] for name in lasting if name in given}
    if kept:
        write_text(_file_of(output), checked_json_text(kept))
    else:
        _file_of(output).unlink(missing_ok=True)


def _file_of(output: Path) -> Path:
    if output.is_dir():
        return output / _NAME
    return output.with_name(f"{_NAME}-{output.name}")
