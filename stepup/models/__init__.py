"""From footsteps to embeddings: views, networks, recipes and checkpoints."""
