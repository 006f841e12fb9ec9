"""Enrolling people from raw recordings, and naming who walked."""
