"""Lessons and guidelines: their indexes, and searching them."""
