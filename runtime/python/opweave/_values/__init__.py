"""Values, between the forms that a caller has and those of the native module."""
