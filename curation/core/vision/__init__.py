"""Working on pixels: framing, faces, embeddings, networks, boxes, matching and search."""
