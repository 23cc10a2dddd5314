"""From the models' outputs to the answers about a person, in one frame or over many."""
