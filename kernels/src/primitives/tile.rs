//! Chooses how a matrix product is cut up among workgroups.

use crate::{Capabilities, Matrices};

/// The sizes of a batch of matrix products.
#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

/// The part of a product that one workgroup computes. Pairs are across, then down.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    /// Its threads, or with cooperative matrices its subgroups.
    pub grid: [usize; 2],
    /// The elements that each of those computes.
    pub share: [usize; 2],
    /// How much of the depth is in workgroup memory at a time.
    pub slab: usize,
    /// How many slabs are. With two, a barrier is saved.
    pub stages: usize,
    /// How many times the grid of threads is there, to share the depth of a slab.
    pub teams: usize,
    /// The fragments that a subgroup passes through workgroup memory at a time.
    pub staged: usize,
    /// The cycles that a compute unit needs for a slab, when it has enough workgroups to hide waits.
    busy: f64,
    /// The cycles of a slab for a workgroup on its own.
    alone: f64,
    /// The cycles that starting and storing a tile add to either.
    overhead: f64,
}

impl Tile {
    const fn new(
        grid: [usize; 2],
        share: [usize; 2],
        slab: usize,
        stages: usize,
        cycles: [f64; 3],
    ) -> Self {
        let [busy, alone, overhead] = cycles;
        Self { grid, share, slab, stages, teams: 1, staged: 2, busy, alone, overhead }
    }

    pub fn columns(self) -> usize {
        self.grid[0] * self.share[0]
    }

    pub fn rows(self) -> usize {
        self.grid[1] * self.share[1]
    }

    /// The tile with as many fragments of another size.
    fn with_fragments(self, size: usize) -> Self {
        Self { share: self.share.map(|elements| elements / 16 * size), ..self }
    }

    /// The bytes of workgroup memory that the templates declare.
    fn memory(self, matrices: Option<Matrices>) -> usize {
        let Some(Matrices { size, .. }) = matrices else {
            return 4 * self.stages * self.slab * (self.rows() + self.columns());
        };
        let slabs = self.rows() * (self.slab + 8) + self.slab * (self.columns() + 8);
        2 * self.stages * slabs + 4 * self.grid[0] * self.grid[1] * size * (self.staged * size + 4)
    }
}

const TILES: [Tile; 5] = [
    Tile::new([16, 16], [8, 8], 16, 1, [2700.0, 3400.0, 2000.0]),
    Tile::new([8, 16], [8, 8], 16, 1, [1460.0, 2100.0, 1500.0]),
    Tile::new([16, 8], [4, 8], 16, 1, [930.0, 1500.0, 800.0]),
    Tile::new([8, 16], [4, 2], 32, 1, [850.0, 1400.0, 300.0]),
    Tile::new([16, 8], [4, 2], 32, 1, [850.0, 1400.0, 300.0]),
];

/// For fragments of 16 × 16.
const MATRIX_TILES: [Tile; 3] = [
    Tile::new([2, 2], [64, 64], 32, 1, [950.0, 1500.0, 3000.0]),
    Tile::new([2, 2], [32, 64], 32, 1, [600.0, 1100.0, 1500.0]),
    Tile::new([2, 2], [32, 32], 32, 1, [400.0, 900.0, 800.0]),
];

/// A map adds the parts up, with one operand for each.
const MAX_PARTS: usize = 16;

/// The tile, and the number of parts that the depth is split into, that should take least time.
pub(super) fn choose(
    problem: Problem,
    device: &Capabilities,
    matrices: Option<Matrices>,
) -> (Tile, usize) {
    let family = if matrices.is_some() { &MATRIX_TILES[..] } else { &TILES };
    let fit = |tile: &Tile| matrices.map_or(*tile, |matrices| tile.with_fragments(matrices.size));
    let mut best = (f64::INFINITY, fit(&family[family.len() - 1]), 1);
    for tile in
        family.iter().map(fit).filter(|tile| tile.memory(matrices) <= device.workgroup_memory)
    {
        let splits = (0..=MAX_PARTS.ilog2()).map(|power| 1 << power);
        for parts in splits.take_while(|&parts| parts == 1 || problem.depth >= 32 * parts) {
            let cycles = estimate(problem, tile, parts, device.compute_units);
            if cycles < best.0 {
                best = (cycles, tile, parts);
            }
        }
    }
    (best.1, best.2)
}

/// A rough count of a compute unit's cycles.
fn estimate(problem: Problem, tile: Tile, parts: usize, units: usize) -> f64 {
    const DISPATCH: f64 = 4000.0;
    const ELEMENTS_PER_CYCLE: f64 = 2.0;

    let Problem { batch, rows, columns, depth } = problem;
    let tiles =
        batch as f64 * rows.div_ceil(tile.rows()) as f64 * columns.div_ceil(tile.columns()) as f64;
    let rounds = (tiles * parts as f64 / units as f64).ceil();
    let slabs = depth.div_ceil(parts * tile.slab) as f64;
    let product = slabs * (tile.alone + (rounds - 1.0) * tile.busy) + rounds * tile.overhead;
    if parts == 1 {
        return product;
    }
    let partial_sums = parts as f64 * batch as f64 * rows as f64 * columns as f64;
    product + DISPATCH + partial_sums / (ELEMENTS_PER_CYCLE * units as f64)
}
