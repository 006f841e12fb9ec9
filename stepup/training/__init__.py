"""From prepared arrays to checkpoints."""
