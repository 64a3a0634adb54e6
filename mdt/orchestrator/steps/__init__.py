"""The steps that every protocol shares."""
