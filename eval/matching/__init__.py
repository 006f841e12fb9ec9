"""From embeddings to scores: whitening, centring, cohort normalisation and galleries. Both halves use it."""
