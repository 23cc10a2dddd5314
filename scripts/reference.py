"""Write docs/python.md from the docstrings. Run it after changing a public function."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parent.parent / "docs" / "python.md"

INTRODUCTION = """\
# Python reference

<!-- Made from the docstrings by scripts/reference.py. -->

Each command is a function in `curation.workflow`, with its options as keywords.

```python
from curation import workflow

space = workflow.open_workspace("faces", workers=8)
workflow.ingest("utkface", "downloads/UTKFace.tar.gz", workspace=space)
balanced = workflow.balance(per_range=5000, oversample=True, workspace=space)
print(workflow.shard(balanced.name, size="75x75", workspace=space).folder)
```

- `workspace` is a folder, or what `open_workspace` returns. By default it is `CURATE_WORKSPACE`,
  else the current folder.
- A keyword that is `None` is left out, as an option on the command line can be.
- A function returns what its command prints with `--json`.
- Progress shows when the `curation` logger is at `INFO`.
"""


def public_names() -> dict[str, list[str]]:
    from curation import pipeline, training, workflow
    from curation.cli import main

    commands = [name.replace("-", "_") for name in main.commands]
    in_order = [name for name in commands if name in workflow.__all__]
    return {
        "curation.workflow": [*in_order, *sorted(set(workflow.__all__) - set(in_order))],
        "curation.training": list(training.__all__),
        "curation.pipeline": list(pipeline.__all__),
        "curation.core.images": ["decode"],
        "curation.core.errors": ["CurateError", "DataError", "DamagedError", "UsageError"],
    }


def signature(name: str, thing: Any) -> str:
    """The call without its annotations, which the docstring says in words."""
    whole = inspect.signature(thing)
    parameters = [each for each in whole.parameters.values() if each.name != "self"]
    bare = [each.replace(annotation=each.empty) for each in parameters]
    return name + str(inspect.Signature(bare))


def described(thing: Any) -> str:
    """The docstring, with the lines under `Args:` as a list."""
    text, _, arguments = (inspect.getdoc(thing) or "").partition("\nArgs:\n")
    arguments = re.sub(r"\n {8}", " ", arguments)
    arguments = re.sub(r"^ {4}\*?(\w+): ", r"- `\1`: ", arguments, flags=re.MULTILINE)
    return "\n\n".join(part.strip() for part in (text, arguments) if part)


def entries(name: str, thing: Any) -> Iterator[str]:
    yield f"### {name}"
    is_class = inspect.isclass(thing)
    if not (is_class and issubclass(thing, Exception)):
        yield f"`{signature(name, thing)}`"
    yield described(thing)
    for method_name, method in vars(thing).items() if is_class else ():
        is_public = method_name == "__call__" or not method_name.startswith("_")
        if is_public and inspect.isfunction(method) and method.__doc__:
            yield f"`{signature(f'{name}.{method_name}', method)}`"
            yield described(method)


def reference() -> str:
    parts = [INTRODUCTION.strip()]
    for module, names in public_names().items():
        parts.append(f"## {module}")
        for name in names:
            parts += entries(name, getattr(import_module(module), name))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
