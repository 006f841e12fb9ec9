"""From walks to signatures. Each signature has a file of its own."""
