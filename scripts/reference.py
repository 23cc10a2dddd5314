"""Write the references in docs/. Run it after changing an option, a public name or a column."""

import inspect
import re
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import pyarrow as pa
from pydantic.fields import FieldInfo

from curation import pipeline, training, workflow
from curation.cli import main
from curation.cli.command import SHARED
from curation.core.formats.shards import CARRIED, SCENE_BOX
from curation.core.options import options_of
from curation.core.predict_settings import PipelineSettings
from curation.core.schema import MANIFEST, PAIRS, REASONS
from curation.core.settings import Settings
from curation.steps.ingest.settings import IngestSettings
from curation.workflow.options import OPTIONS
from curation.workflow.recipe import stages_in_a_recipe

DOCS = Path(__file__).resolve().parent.parent / "docs"

COMMANDS = """\
# Commands

<!-- Made from the settings by scripts/reference.py. -->

`NAME` is a pool or a balanced manifest, and may be left out where there is only one. An option
marked † is also a recipe's key, under its [Python name](python.md), in the command's table or in
`[sources.NAME]`.

Every command takes the first two of these. The others are listed where they apply."""

PYTHON = """\
# Python reference

<!-- Made from the docstrings by scripts/reference.py. -->

Each [command](commands.md) but `demo` and `predict` is a function in `curation.workflow`.
`predict` is in `curation.pipeline`.

```python
from curation import workflow

space = workflow.open_workspace("faces", workers=8)
workflow.ingest("utkface", "downloads/UTKFace.tar.gz", workspace=space)
balanced = workflow.balance(per_range=5000, oversample=True, workspace=space)
print(workflow.shard(balanced.name, size="75x75", workspace=space).folder)
```

- `**options` are the command's, with underscores; one that is `None` is left out.
  {renamed}.
- `help()` lists a function's options, and describes each method.
- `workspace` is a folder, or what `open_workspace` returns.
- A function returns what its command prints with `--json`.
- Progress shows when the `curation` logger is at `INFO`."""


def commands_page() -> str:
    shared = [option for option in main.commands["dedupe"].params if option.name in SHARED]
    parts = [COMMANDS, "\n".join(map(_option_line, shared))]
    for name, command in main.commands.items():
        parts += _command_entry(name, command, {option.help for option in shared})
    return _page(parts)


def _command_entry(name: str, command: click.Command, said: set[str]) -> Iterator[str]:
    """`said` has the help of the options that the top of the page describes."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    _, *arguments = command.collect_usage_pieces(click.Context(command))
    brief = [each for each in options if each.help in said]
    flags = [f"[{each.opts[0]}]" for each in brief if each.name not in ("workspace", "as_json")]
    yield f"## {name}"
    yield f"`{' '.join(['curate', name, *arguments, *flags])}`"
    yield inspect.cleandoc(command.help).replace("\b\n", "")
    keys = _recipe_keys(name)
    lines = [_option_line(each, each.name in keys) for each in options if each not in brief]
    for key in sorted(keys.keys() - {each.name for each in options}):
        lines.append(f"- `{key}`† (no flag): {keys[key].description}")
    yield "\n".join(lines)


def _recipe_keys(command: str) -> dict[str, FieldInfo]:
    tables = {stage.name: stage.settings for stage in stages_in_a_recipe()}
    fields = {"ingest": IngestSettings, **tables}.get(command, Settings).model_fields
    return {key: field for key, field in fields.items() if key != "redraw"}  # `build` refuses it


def _option_line(option: click.Option, is_recipe_key: bool = False) -> str:
    typed = ", ".join([*option.opts, *option.secondary_opts])
    if not option.is_flag:
        typed += " " + option.make_metavar(click.Context(main)).strip("[]")
    mark = "†" if is_recipe_key else ""
    required = " Required." if option.required else ""
    return f"- `{typed}`{mark}: {option.help}{required}"


def python_page() -> str:
    renamed = [
        f"`{option.typed.flags[0]}` is `{option.name}`"
        for classes in OPTIONS.values()
        for option in options_of(classes)
        if option.typed.flags and option.name.replace("_", "-") not in option.typed.flags[0]
    ]
    parts = [PYTHON.format(renamed=", ".join(renamed))]
    for module, names in _public_names().items():
        parts.append(f"## {module}")
        for name in names:
            parts += _python_entry(name, getattr(import_module(module), name))
    return _page(parts)


def _public_names() -> dict[str, list[str]]:
    commands = [name.replace("-", "_") for name in main.commands]
    in_order = [name for name in commands if name in workflow.__all__]
    return {
        "curation.workflow": [*in_order, *sorted(set(workflow.__all__) - set(in_order))],
        "curation.training": list(training.__all__),
        "curation.pipeline": list(pipeline.__all__),
        "curation.core.images": ["decode"],
        "curation.core.errors": ["CurateError", "DataError", "DamagedError", "UsageError"],
    }


def _python_entry(name: str, thing: Any) -> Iterator[str]:
    thing = inspect.unwrap(thing)
    is_class = inspect.isclass(thing)
    is_never_called = is_class and (is_dataclass(thing) or issubclass(thing, Exception))
    yield f"**`{name if is_never_called else _signature(name, thing)}`** {_described(thing)}"
    methods = [
        f"`{_signature(key, method)}`"
        for key, method in (vars(thing).items() if is_class else ())
        if inspect.isfunction(method) and method.__doc__
        if key == "__call__" or not key.startswith("_")
    ]
    if methods:
        yield f"Methods: {', '.join(methods)}."


def _signature(name: str, thing: Any) -> str:
    """The call without its annotations, which the docstring says in words."""
    whole = inspect.signature(thing)
    parameters = [each for each in whole.parameters.values() if each.name != "self"]
    bare = [each.replace(annotation=each.empty) for each in parameters]
    return name + str(inspect.Signature(bare)).replace("**given", "**options")


def _described(thing: Any) -> str:
    """The docstring, with its `Args:` or `Attributes:` as a list."""
    text, *listed = re.split(r"\n(?:Args|Attributes):\n", inspect.getdoc(thing) or "")
    entries = re.findall(r"^ {4}\*?(\w+): (.*)", re.sub(r"\n {8}", " ", "".join(listed)), re.M)
    options = PipelineSettings.model_fields if thing is pipeline.Pipeline else ()
    lines = [f"- `{name}`: {meaning}" for name, meaning in entries if name not in options]
    if options:
        lines.append("The keywords are options of [`predict`](commands.md#predict).")
    return _page([text.strip(), "\n".join(lines)]).strip()


def format_tables() -> dict[str, str]:
    boxes = ", ".join(f"`{name}`" for name in SCENE_BOX.names)
    shard_columns = {
        "`image`": "JPEG or PNG bytes, as the `Image` feature of `datasets`",
        ", ".join(f"`{name}`" for name in CARRIED): "as in the manifest",
        "`boxes`": f"of a scene: {boxes}; clipped, and in the stored picture's pixels",
    }
    return {
        "manifest": _table("column", _meanings(MANIFEST)),
        "pairs": _table("column", _meanings(PAIRS)),
        "reasons": _table("reason", {f"`{name}`": why for name, why in REASONS.items()}),
        "shards": _table("column", shard_columns),
    }


def _meanings(schema: pa.Schema) -> dict[str, str]:
    return {f"`{column.name}`": column.metadata[b"meaning"].decode() for column in schema}


def _table(subject: str, meanings: dict[str, str]) -> str:
    rows = [f"| {name} | {meaning} |" for name, meaning in meanings.items()]
    return "\n".join([f"| {subject} | meaning |", "|---|---|", *rows])


def formats_page(text: str) -> str:
    """The page, with each table written anew between its markers. The rest is written by hand."""
    for name, table in format_tables().items():
        start = f"<!-- generated: {name} -->"
        end = "<!-- end -->"
        before, _, rest = text.partition(start)
        old, found, after = rest.partition(end)
        if not found or "<!-- generated:" in old:
            raise ValueError(f"formats.md needs a line {start}, and then a line {end}.")
        text = f"{before}{start}\n{table}\n{end}{after}"
    return text


def _page(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(commands_page(), encoding="utf-8")
    (DOCS / "python.md").write_text(python_page(), encoding="utf-8")
    formats = DOCS / "formats.md"
    formats.write_text(formats_page(formats.read_text(encoding="utf-8")), encoding="utf-8")
