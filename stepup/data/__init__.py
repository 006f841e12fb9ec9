"""From recordings on disk to prepared arrays."""
