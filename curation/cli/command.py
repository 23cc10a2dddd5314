"""What every command shares: the workspace, the two forms of summary, and errors without a traceback."""

import atexit
import dataclasses
import errno
import functools
import gc
import json
import logging
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from curation.core.errors import CurateError


class Summary(NamedTuple):
    """What a command returns: a dict or dataclass for `--json`, text for people, and what to run next."""

    data: Any
    text: str
    next: str | None = None
    exit_code: int = 0


class Curate(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the work

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(
            100_000
        )  # imports and ingest make objects by the million, and no garbage worth the search
        atexit.register(gc.freeze)  # nor is there any at exit
        log = logging.getLogger("curation")
        handler, level = logging.StreamHandler(), log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except CurateError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(_in_words(error)) from error
        finally:
            log.removeHandler(handler)
            log.setLevel(level)


def _in_words(error: OSError) -> str:
    place = error.filename or "the output"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full, so {place} could not be written. Earlier outputs stand. Free some space and rerun."
    return f"{place}: {os.strerror(error.errno) if error.errno else error}."


def _remember_workspace(ctx: click.Context, _: click.Parameter, folder: Path | None) -> None:
    if folder is not None:
        ctx.meta["workspace"] = folder


workspace_option = click.option(
    "--workspace",
    "-w",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_remember_workspace,
    expose_value=False,
    help="Where manifests, shards and runs are kept. [default: CURATE_WORKSPACE, else the current folder]",
)


def command(name: str) -> Callable[[Callable[..., Summary]], click.Command]:
    """Make a command of a function that takes the workspace's folder and then its own options.

    An option that was not given is not passed, so each default stands once: in the public function or its settings.
    """

    def decorate(function: Callable[..., Summary]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, **options: Any) -> None:
            ctx = click.get_current_context()
            typed = ctx.meta.get("workspace")
            given = {key: value for key, value in options.items() if _was_given(ctx, key)}
            summary = function(
                typed or Path(os.environ.get("CURATE_WORKSPACE") or ".").expanduser(), **given
            )
            if as_json:
                click.echo(json.dumps(summary.data, indent=2, default=_jsonable))
            else:
                click.echo(summary.text)
                if summary.next:
                    click.echo(
                        f"Next: {summary.next}" + (f" --workspace {quoted(typed)}" if typed else "")
                    )
            ctx.exit(summary.exit_code)

        json_option = click.option(
            "--json", "as_json", is_flag=True, help="Print the summary as JSON."
        )
        return json_option(workspace_option(click.command(name)(run)))

    return decorate


def _was_given(ctx: click.Context, name: str) -> bool:
    return ctx.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT


def _jsonable(value: Any) -> Any:
    return (
        dataclasses.asdict(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type)
        else str(value)
    )


def quoted(path: Path | str) -> str:
    return shlex.quote(str(path))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the rest to the right."""
    cells = [
        list(header),
        *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )
