"""Marks this `eval` as ours, so that `_eval_guard` can tell it from a user's without importing either."""
