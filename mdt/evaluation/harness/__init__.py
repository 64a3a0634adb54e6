"""Running an experiment: its store, its journal and its progress."""
