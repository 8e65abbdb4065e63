"""Keeps what the tests measure and compile out of the user's own cache."""

import os
from pathlib import Path

os.environ.setdefault("OPWEAVE_CACHE_DIR", str(Path(__file__).parents[3] / "target/opweave-cache"))
