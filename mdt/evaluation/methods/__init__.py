"""The ways of answering that are compared: baselines, panels and workups."""
