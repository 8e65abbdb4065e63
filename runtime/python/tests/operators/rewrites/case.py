"""A graph that is built together with its feed."""

import numpy as np

from differential import draw
from graph import Graph


class Case(Graph):
    """A graph with a feed. A size is declared as fixed if positive, and left open if negative."""

    def __init__(self, dtype=np.float32):
        super().__init__()
        self.dtype, self.feed, self.rng = dtype, {}, np.random.default_rng(0)

    def fed(self, *sizes, dtype=None, value=None):
        name = f"x{len(self.feed)}"
        drawn = draw(self.rng, np.abs(sizes), dtype or self.dtype)
        self.feed[name] = drawn if value is None else np.asarray(value, drawn.dtype)
        return self.input(name, drawn.dtype, [size if size > 0 else "n" for size in sizes])

    def weight(self, *shape):
        return draw(self.rng, shape, self.dtype)
