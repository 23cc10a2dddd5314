"""From a pool to a manifest whose train is capped, topped up or weighted."""
