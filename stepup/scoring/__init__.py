"""From checkpoints to embeddings, claim scores and zips."""
