import json
import shutil
from pathlib import Path

import pytest

from curation import workflow
from curation.core.errors import DataError, UsageError
from curation.demo import generate
from curation.workflow.recipe import Recipe
from scripts.schemas import FOLDER, schemas
from tests.helpers import contents

RECIPE = 'name = "mine"\nsources = ["UTKFace", "FG-NET"]\n[balance]\nper_range = 8\n'
SHIPPED = sorted(FOLDER.with_name("manifests").glob("*.toml"))


@pytest.fixture
def recipe(here):
    generate("utkface", here / "data/utkface", 40)
    generate("fgnet", here / "data/fgnet", 20)
    (here / "recipe.toml").write_text(RECIPE)
    return here / "recipe.toml"


def stale(recipe, **options):
    return [step for step, why in workflow.build(recipe, **options).steps.items() if why]


def test_a_build_runs_only_what_is_stale_and_a_dry_run_only_says_so(recipe):
    everything = [
        "ingest utkface",
        "ingest fgnet",
        "dedupe",
        "people",
        "not_a_face",
        "split",
        "balance",
        "validate",
        "shard",
    ]
    assert stale(recipe, dry_run=True) == everything
    assert {path.name for path in Path().iterdir()} == {"data", "recipe.toml"}
    assert (stale(recipe), stale(recipe)) == (everything, [])
    recipe.write_text(RECIPE + '[shard]\nsize = "32x32"\n')
    before = contents("manifests", "shards")
    assert workflow.build(recipe, dry_run=True).steps["shard"] == "its setting size changed"
    assert contents("manifests", "shards") == before
    assert stale(recipe) == ["shard"]
    next(Path("data/fgnet").rglob("*.JPG")).unlink()
    assert stale(recipe) == everything[1:]
    next(Path("shards/mine").glob("*.parquet")).write_bytes(b"cut")
    assert stale(recipe) == ["shard"]


def test_a_lock_proves_the_same_dataset_and_names_a_difference(recipe, curate):
    lock = workflow.build(recipe).lock
    shutil.copytree("data/fgnet", "../colleague/data/FG-NET/nested")
    shutil.make_archive("../colleague/data/utkface", "gztar", "data/utkface")
    assert (
        "This is the dataset"
        in curate("build", recipe, "-w", "../colleague", "--check", lock).stdout
    )
    photo = next(Path("../colleague/data").rglob("*.JPG"))
    photo.write_bytes(photo.read_bytes() + b"\0")
    assert (
        "fgnet differs in files"
        in curate("build", recipe, "-w", "../colleague", "--check", lock, status=1).stdout
    )


def test_a_source_that_is_not_downloaded_is_an_error_unless_it_may_be_skipped(recipe):
    shutil.rmtree("data/fgnet")
    with pytest.raises(DataError, match=r"no download of fgnet.*--skip-missing"):
        workflow.build(recipe)
    assert workflow.build(recipe, skip_missing=True).missing == ["fgnet"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            RECIPE.replace("per_range", "per-range"),
            '"per-range" is not a setting. Did you mean "per_range"',
        ),
        (RECIPE.replace("[balance]", "[balanse]"), 'Did you mean "balance"'),
        ('[sources.utkface]\npath = "x"', 'Did you mean "paths"'),
        (RECIPE.replace("FG-NET", "fgnte"), 'Did you mean "fgnet"'),
        (RECIPE.replace("FG-NET", "peta"), "of one kind"),
        (RECIPE.replace("8", '"many"'), "per_range cannot be 'many'"),
        (RECIPE.replace("mine", "../mine"), "cannot be a name"),
        ("[balance]\nper_range = 8", '"sources" is missing'),
        ("sources = [", "recipe.toml: "),
    ],
)
def test_a_faulty_recipe_names_its_fault(here, text, cause):
    Path("recipe.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        workflow.build("recipe.toml")


def test_the_shipped_recipes_are_the_thesiss_sets():
    recipes = [Recipe.read(path) for path in SHIPPED]
    assert {recipe.dataset: len(recipe.sources) for recipe in recipes} == {
        **{
            f"thesis-{name}": 7
            for name in ("per-range-5000", "per-age-1000", "per-age-1500", "per-age-2000")
        },
        "open-faces": 4,
        "open-bodies": 3,
        "face-gender": 3,
        "body-gender": 2,
        "scene": 1,
    }


def test_a_recipe_of_scenes_takes_no_name(here):
    Path("recipe.toml").write_text('name = "crowd"\nsources = ["crowdhuman"]\n')
    with pytest.raises(UsageError, match="Scenes are not balanced"):
        workflow.build("recipe.toml")


def test_the_schemas_are_current():
    saved = {
        path.relative_to(FOLDER).as_posix(): json.loads(path.read_text())
        for path in FOLDER.rglob("*.json")
    }
    assert saved == json.loads(json.dumps(schemas())), "run scripts/schemas.py"
