"""The options of the process, of sessions and of runs."""
