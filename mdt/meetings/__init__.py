"""The weekly meeting: its own log, its list, its checklists, and the actions that follow."""
