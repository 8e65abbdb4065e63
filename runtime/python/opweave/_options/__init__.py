"""The options of sessions and runs."""
