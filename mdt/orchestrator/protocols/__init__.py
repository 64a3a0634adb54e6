"""The ways of consulting."""
