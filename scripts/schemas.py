"""Write schemas/ from the code. Run it after changing a column, a setting or an expectation."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import ConfigDict, Field, create_model

from curation.core.files import write_json
from curation.core.formats.versions import MANIFEST_FORMAT
from curation.core.schema import KINDS, MANIFEST, PAIRS, REASONS
from curation.steps.expectations import as_suite, suites
from curation.steps.ingest.settings import IngestSettings
from curation.workflow.recipe import stages_in_a_recipe

FOLDER = Path(__file__).resolve().parent.parent / "schemas"


def columns(schema: pa.Schema) -> list[dict[str, str]]:
    return [
        {"name": each.name, "type": str(each.type), "meaning": each.metadata[b"meaning"].decode()}
        for each in schema
    ]


def recipe() -> dict[str, Any]:
    fields: dict[str, Any] = {
        "name": (str, Field(None, description="Of the balanced manifest and its shards.")),
        "sources": (dict[str, IngestSettings] | list[str], Field(description="By name.")),
    }
    fields |= {stage.name: (stage.settings, None) for stage in stages_in_a_recipe()}
    model = create_model("Recipe", __config__=ConfigDict(extra="forbid"), **fields)
    return model.model_json_schema()


def schemas() -> dict[str, Any]:
    manifest = {
        "columns": columns(MANIFEST),
        "excluded": REASONS,
        "duplicates_columns": columns(PAIRS),
    }
    found = {"manifest.json": MANIFEST_FORMAT.stamp(manifest), "recipe.json": recipe()}
    for kind in KINDS:
        for name, expectations in suites(kind).items():
            found[f"expectations/{kind}.{name}.json"] = as_suite(name, expectations)
    return found


if __name__ == "__main__":
    for name, schema in schemas().items():
        write_json(FOLDER / name, schema)
