"""Write schemas/ from the code. Run it after changing the manifest, a setting or an expectation."""

from pathlib import Path
from typing import Any

from curation.core.files import write_json
from curation.core.formats.schema import FORMAT_VERSION, KINDS, MANIFEST, PAIRS, REASONS
from curation.steps.expectations import as_suite, suites
from curation.workflow.recipe import Recipe

FOLDER = Path(__file__).resolve().parent.parent / "schemas"


def schemas() -> dict[str, Any]:
    def columns(schema: Any) -> list[dict[str, str]]:
        return [
            {"name": x.name, "type": str(x.type), "meaning": x.metadata[b"meaning"].decode()}
            for x in schema
        ]

    recipe = Recipe.model_json_schema()
    names = {"type": "array", "items": {"type": "string"}, "minItems": 1}
    recipe["properties"]["sources"] = {"anyOf": [recipe["properties"]["sources"], names]}
    manifest = {"format_version": FORMAT_VERSION, "columns": columns(MANIFEST), "excluded": REASONS}
    return {
        "manifest.json": {**manifest, "duplicates_columns": columns(PAIRS)},
        "recipe.json": recipe,
        **{
            f"expectations/{kind}.{name}.json": as_suite(name, expectations)
            for kind in KINDS
            for name, expectations in suites(kind).items()
        },
    }


if __name__ == "__main__":
    for name, schema in schemas().items():
        write_json(FOLDER / name, schema)
