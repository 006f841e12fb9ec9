"""Turn embeddings into scores, for footsteps and video: whitening, centring, cohort normalisation and galleries."""
