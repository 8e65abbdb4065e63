//! Chooses how a matrix product is cut up among workgroups.

/// The part of a product that one workgroup computes, and its threads' shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile {
    pub threads_x: usize,
    pub threads_y: usize,
    pub thread_rows: usize,
    /// Groups of four columns for each thread.
    pub thread_quads: usize,
    /// How much of the depth is in workgroup memory at a time.
    pub slab: usize,
}

/// The sizes of a batch of matrix products.
#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

impl Tile {
    const fn new(
        threads: [usize; 2],
        thread_rows: usize,
        thread_quads: usize,
        slab: usize,
    ) -> Self {
        Self { threads_x: threads[0], threads_y: threads[1], thread_rows, thread_quads, slab }
    }

    pub fn rows(self) -> usize {
        self.threads_y * self.thread_rows
    }

    pub fn columns(self) -> usize {
        self.threads_x * self.thread_quads * 4
    }
}

/// Each tile with the share of a compute unit's peak that it reaches. All fit in 16 KiB.
const TILES: [(Tile, f64); 5] = [
    (Tile::new([16, 16], 8, 2, 16), 0.75),
    (Tile::new([8, 16], 8, 2, 16), 0.7),
    (Tile::new([16, 8], 8, 1, 16), 0.55),
    (Tile::new([8, 16], 2, 1, 32), 0.3),
    (Tile::new([16, 8], 2, 1, 32), 0.3),
];

/// A map adds the parts up, with one operand for each.
const MAX_PARTS: usize = 16;

/// The tile, and the number of parts that the depth is split into, that should take least time.
pub(super) fn choose(problem: Problem, compute_units: usize) -> (Tile, usize) {
    let splits = (0..=MAX_PARTS.ilog2()).map(|power| 1 << power);
    let splits = splits.filter(|&parts| parts == 1 || problem.depth >= 64 * parts);
    let choices = splits.flat_map(|parts| {
        TILES.map(|(tile, efficiency)| {
            (estimate(problem, tile, efficiency, parts, compute_units), tile, parts)
        })
    });
    let best = choices.min_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or((TILES[0].0, 1), |(_, tile, parts)| (tile, parts))
}

/// A rough count of a compute unit's cycles.
fn estimate(problem: Problem, tile: Tile, efficiency: f64, parts: usize, units: usize) -> f64 {
    const PRODUCTS_PER_CYCLE: f64 = 128.0;
    const FETCH_LATENCY: f64 = 700.0;
    const DISPATCH: f64 = 4000.0;
    const ELEMENTS_PER_CYCLE: f64 = 2.0;

    let Problem { batch, rows, columns, depth } = problem;
    let tiles =
        batch as f64 * rows.div_ceil(tile.rows()) as f64 * columns.div_ceil(tile.columns()) as f64;
    let rounds = (tiles * parts as f64 / units as f64).ceil();
    let slabs = depth.div_ceil(parts * tile.slab) as f64;
    let slab = (tile.rows() * tile.columns() * tile.slab) as f64 / PRODUCTS_PER_CYCLE / efficiency;
    let product = slabs * (rounds * slab).max(slab + FETCH_LATENCY);
    if parts == 1 {
        return product;
    }
    let partial_sums = 2.0 * parts as f64 * batch as f64 * rows as f64 * columns as f64;
    product + DISPATCH + partial_sums / (ELEMENTS_PER_CYCLE * units as f64)
}
