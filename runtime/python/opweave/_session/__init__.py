"""A session, and what it tells about its model and its runs."""
