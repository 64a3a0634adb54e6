"""Turning trials into figures."""
