"""The steps of the main job: frames in, frames out. Reading, writing and staleness are `workflow`'s."""
