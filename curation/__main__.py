"""`python -m curation`, which is how `torchrun` starts it."""

from curation.cli import main

if __name__ == "__main__":
    main(prog_name="curate")
