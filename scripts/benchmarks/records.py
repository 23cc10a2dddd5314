"""Reading what `curate predict` wrote."""

import json
from pathlib import Path

from curation.core.vision.boxes import Box


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def box_of(record: dict) -> Box:
    return record["body_xyxy"] or record["head_xyxy"]
