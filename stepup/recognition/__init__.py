"""Enrolling people from raw recordings of a mat, and identifying the walker in new recordings."""
