"""`report`: from the saved embeddings of held-out people to a paper's tables and figures. It starts in `build`."""
