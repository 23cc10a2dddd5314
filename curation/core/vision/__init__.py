"""Working on pixels: framing, faces, embeddings, boxes, matching and search."""
