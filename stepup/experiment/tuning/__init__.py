"""Searching for better settings of a recipe."""
