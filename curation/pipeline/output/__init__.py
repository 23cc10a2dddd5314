"""What `predict` writes: records, annotated footage, and pictures to label."""
