"""How many of FairFace's real faces are excluded as no face, for each of its `race` values.

    python scripts/benchmarks/not_faces.py WORKSPACE

FairFace must be ingested there. The face detector's threshold was chosen with 21,000 of its
pictures in view.
"""

import sys

import polars as pl

from curation.steps.audit.faces import IS_NO_FACE
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import exclusive


def main():
    with exclusive(sys.argv[1]) as space:
        walker = walker_of(space, "face")
        walker.update("not_a_face")
        signs = walker.task("not_a_face").manifest.read()
        faces = space.source("fairface").read("sample_id", "attributes").join(signs, on="sample_id")
    race = pl.col("attributes").str.json_path_match("$.race")
    races = faces.group_by(race=race).agg(pl.len(), excluded=IS_NO_FACE.sum()).sort("race")
    total = ("all", races["len"].sum(), races["excluded"].sum())
    for name, count, excluded in (*races.rows(), total):
        print(f"{name:16} {excluded:3} of {count:6,}  {excluded / count:.3%}")


if __name__ == "__main__":
    main()
