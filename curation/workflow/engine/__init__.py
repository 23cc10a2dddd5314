"""What runs the stages: a workspace, its manifests, and the walk along what is stale."""
