//! Chooses how a matrix product is cut up among workgroups.

use smallvec::SmallVec;

use crate::types::{Capabilities, DataType, Decision, Matrices, Prices};

/// The sizes of a batch of matrix products.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Problem {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

/// The part of a product that one workgroup computes. Pairs are across, then down.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    /// Its threads, or with cooperative matrices its subgroups.
    pub grid: [usize; 2],
    /// The elements that each of those computes.
    pub share: [usize; 2],
    /// How much of the depth is in workgroup memory at a time.
    pub slab: usize,
    /// How many times the grid of threads is there, to share the depth of a slab.
    /// A lone team's grid is made of blocks of 8 × 4 threads, whose shares have whole quads of rows.
    pub teams: usize,
    /// The fragments that a subgroup passes through workgroup memory at a time.
    pub staged: usize,
    cost: Cost,
}

/// Nanoseconds on an H200, fitted to the products of six models and to one of 4096³. An
/// adapter's [`Prices`] scale them.
#[derive(Clone, Copy, Debug)]
struct Cost {
    /// For a slab, when a compute unit has enough workgroups to hide their waits.
    busy: f64,
    /// For a slab, at the least.
    alone: f64,
    /// For starting and storing a tile.
    tile: f64,
    dispatch: f64,
}

impl Cost {
    fn at(self, prices: Prices, matrices: Option<Matrices>) -> Self {
        // A tile has as many fragments whatever their size.
        let area = matrices.map_or(1.0, |matrices| (matrices.size as f64 / 16.0).powi(2));
        let product = if matrices.is_some() { prices.fragments } else { prices.arithmetic };
        Self {
            busy: self.busy * area * product,
            alone: self.alone * area * prices.arithmetic,
            tile: self.tile * area * prices.arithmetic.max(prices.memory),
            dispatch: self.dispatch * prices.dispatch,
        }
    }
}

impl Tile {
    const fn new(grid: [usize; 2], share: [usize; 2], slab: usize, cost: [u32; 4]) -> Self {
        let [busy, alone, tile, dispatch] = cost;
        let cost = Cost {
            busy: busy as f64,
            alone: alone as f64,
            tile: tile as f64,
            dispatch: dispatch as f64,
        };
        Self { grid, share, slab, teams: 1, staged: 2, cost }
    }

    const fn teams(self, teams: usize) -> Self {
        Self { teams, ..self }
    }

    const fn staged(self, staged: usize) -> Self {
        Self { staged, ..self }
    }

    pub fn columns(self) -> usize {
        self.grid[0] * self.share[0]
    }

    pub fn rows(self) -> usize {
        self.grid[1] * self.share[1]
    }

    /// The tile with as many fragments of another size, which stages a quad for every thread.
    fn on(self, Matrices { size, subgroup, .. }: Matrices) -> Self {
        let staged = self.staged.max(4 * subgroup / (size * size));
        Self { share: self.share.map(|elements| elements / 16 * size), staged, ..self }
    }

    /// Whether it fits the device, and has something to fetch for every thread.
    fn suits(self, device: &Capabilities, matrices: Option<Matrices>) -> bool {
        /// More would leave each too few registers on AMD's and Apple's GPUs.
        const MAX_VARYING_THREADS: usize = 256;

        let suits_threads = |Matrices { subgroup, varies, .. }| {
            let threads = self.grid[0] * self.grid[1] * subgroup;
            let octets = self.rows().min(self.columns()) * self.slab / 8;
            octets >= threads && (!varies || threads <= MAX_VARYING_THREADS)
        };
        let spills = device.features.has_few_registers && self.share[0] * self.share[1] > 32;
        self.memory(matrices) <= device.workgroup_memory && matrices.map_or(!spills, suits_threads)
    }

    /// The bytes of workgroup memory that the templates declare.
    fn memory(self, matrices: Option<Matrices>) -> usize {
        let Some(Matrices { size, .. }) = matrices else {
            let sums = (self.teams - 1) * self.rows() * self.columns();
            let padding = if self.teams == 1 { 8 } else { 0 };
            return 4 * sums.max(self.slab * (self.rows() + padding + self.columns()));
        };
        let slabs = self.rows() * (self.slab + 8) + self.slab * (self.columns() + 8);
        2 * slabs + 4 * self.grid[0] * self.grid[1] * size * (self.staged * size + 4)
    }
}

/// The last of each family fits on any device. Storing the first takes from 4 to 15 µs, by its epilogue.
const TILES: [Tile; 8] = [
    Tile::new([16, 16], [8, 8], 16, [1495, 1582, 8000, 7432]),
    Tile::new([8, 16], [8, 8], 16, [779, 948, 1917, 8561]),
    Tile::new([16, 8], [8, 8], 16, [769, 932, 1660, 8675]),
    Tile::new([16, 16], [4, 4], 16, [462, 601, 545, 6148]),
    Tile::new([8, 16], [4, 4], 16, [247, 565, 247, 6067]),
    Tile::new([16, 8], [4, 4], 32, [562, 727, 317, 6360]).teams(2),
    Tile::new([4, 4], [4, 1], 256, [679, 715, 304, 6192]).teams(16),
    Tile::new([8, 4], [4, 4], 64, [384, 650, 451, 6017]).teams(8),
];

/// For fragments of 16 × 16.
const MATRIX_TILES: [Tile; 7] = [
    Tile::new([4, 4], [64, 32], 32, [1008, 1008, 8203, 4500]).staged(1),
    Tile::new([2, 2], [64, 64], 32, [393, 723, 7668, 4500]).staged(1),
    Tile::new([2, 4], [64, 32], 64, [1125, 1125, 5174, 6011]).staged(1),
    Tile::new([2, 2], [32, 32], 32, [216, 563, 1148, 5459]).staged(1),
    Tile::new([2, 2], [32, 32], 64, [417, 726, 1490, 5804]).staged(1),
    Tile::new([2, 2], [32, 16], 128, [734, 851, 1468, 5292]),
    Tile::new([2, 2], [32, 16], 64, [321, 665, 827, 5543]),
];

/// A map adds the parts up, with one operand for each.
const MAX_PARTS: usize = 8;

/// The tile, and the number of parts that the depth is split into, that should take least time.
pub(crate) fn choose(
    problem: Problem,
    dtype: DataType,
    device: &Capabilities,
    matrices: Option<Matrices>,
) -> (Tile, usize, Decision) {
    let family = if matrices.is_some() { &MATRIX_TILES[..] } else { &TILES };
    let fit = |tile: &Tile| matrices.map_or(*tile, |matrices| tile.on(matrices));
    let splits = (0..=MAX_PARTS.ilog2()).map(|power| 1 << power);
    let splits = splits.take_while(|&parts| parts == 1 || problem.depth >= 32 * parts);
    let mut candidates: SmallVec<[_; 64]> = (family.iter())
        .filter(|tile| fit(tile).suits(device, matrices))
        .flat_map(|tile| splits.clone().map(move |parts| (tile, parts)))
        .collect();
    if candidates.is_empty() {
        candidates.push((&family[family.len() - 1], 1));
    }
    let price = |&(tile, parts): &_| estimate(problem, fit(tile), parts, device, matrices);
    let prices: SmallVec<[_; 64]> = candidates.iter().map(price).collect();
    let decision = device.choices.decide(("gemm", problem, dtype, matrices.is_some()), &prices);
    let (tile, parts) = candidates[decision.candidate];
    (fit(tile), parts, decision)
}

/// Nanoseconds on the device.
fn estimate(
    problem: Problem,
    tile: Tile,
    parts: usize,
    device: &Capabilities,
    matrices: Option<Matrices>,
) -> f64 {
    const SUMMING_DISPATCH: f64 = 3500.0;
    const SUMMED_PER_NANOSECOND: f64 = 5.0;

    let (Problem { batch, rows, columns, depth }, units) = (problem, device.compute_units);
    let count = |sizes: [usize; 4]| sizes.iter().map(|&size| size as f64).product::<f64>();
    let workgroups =
        count([batch, parts, rows.div_ceil(tile.rows()), columns.div_ceil(tile.columns())]);
    let rounds = (workgroups as u64).div_ceil(units as u64) as f64;
    let slabs = depth.div_ceil(parts * tile.slab) as f64;
    let Cost { busy, alone, tile, dispatch } = tile.cost.at(device.prices, matrices);
    let product = dispatch + slabs * alone.max(rounds * busy) + rounds * tile;
    if parts == 1 {
        return product;
    }
    let summing = count([batch, parts, rows, columns]) / (SUMMED_PER_NANOSECOND * units as f64);
    product + SUMMING_DISPATCH * device.prices.dispatch + summing * device.prices.memory
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The elements of the chosen tile, and the parts.
    fn chosen(
        [rows, columns, depth]: [usize; 3],
        compute_units: usize,
        prices: Prices,
    ) -> (usize, usize) {
        let device = Capabilities { compute_units, prices, ..Capabilities::BASELINE };
        let problem = Problem { batch: 1, rows, columns, depth };
        let (tile, parts, _) = choose(problem, DataType::Float32, &device, None);
        (tile.rows() * tile.columns(), parts)
    }

    #[test]
    fn fewer_compute_units_get_larger_tiles() {
        let elements = |units| chosen([256, 256, 64], units, Prices::FITTED).0;
        assert!(elements(8) > elements(132));
    }

    #[test]
    fn the_depth_is_split_only_where_a_dispatch_is_cheap() {
        let parts = |dispatch| chosen([16, 16, 2048], 132, Prices { dispatch, ..Prices::FITTED }).1;
        assert!(parts(1.0) > 1);
        assert_eq!(parts(16.0), 1);
    }
}
