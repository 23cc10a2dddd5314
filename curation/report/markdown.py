"""Markdown, in which the user's words stay words."""

import json
import re
from collections.abc import Iterable, Sequence


def text(words: str) -> str:
    """The user's words on one line, with nothing that Markdown or HTML would act on."""
    line = " ".join(words.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", line)


def code(values: object) -> str:
    """JSON as a code span, with JSON's escapes for what would end the span or the table's cell."""
    dumped = json.dumps(values, ensure_ascii=False)
    escaped = re.sub(r"[`|<>]", lambda found: f"\\u{ord(found[0]):04x}", dumped)
    return f"`{escaped}`"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
