"""What runs a session's model, for the session itself and for its bindings."""
