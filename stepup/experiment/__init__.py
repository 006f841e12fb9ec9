"""From models and embeddings to claim scores: back ends, plans, members, their combination and the report."""
