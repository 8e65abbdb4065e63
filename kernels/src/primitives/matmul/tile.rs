//! Chooses how a matrix product is cut up among workgroups.

use std::hash::Hash;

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
    /// A lone team's shares have whole quads of rows. Its grid is narrower than 8, or blocks of 8 × 4.
    pub teams: usize,
    cost: Cost,
}

/// Nanoseconds on an H200, fitted to the products of common models and to one of 4096³. An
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
    pub const fn new(grid: [usize; 2], share: [usize; 2], slab: usize, cost: [u32; 4]) -> Self {
        let [busy, alone, tile, dispatch] = cost;
        let cost = Cost {
            busy: busy as f64,
            alone: alone as f64,
            tile: tile as f64,
            dispatch: dispatch as f64,
        };
        Self { grid, share, slab, teams: 1, cost }
    }

    const fn teams(self, teams: usize) -> Self {
        Self { teams, ..self }
    }

    pub fn columns(self) -> usize {
        self.grid[0] * self.share[0]
    }

    pub fn rows(self) -> usize {
        self.grid[1] * self.share[1]
    }

    /// The tile with as many fragments of another size.
    fn on(self, Matrices { size, .. }: Matrices) -> Self {
        Self { share: self.share.map(|elements| elements / 16 * size), ..self }
    }

    /// Whether a thread's share stays in its registers.
    fn fits_registers(self, device: &Capabilities, matrices: Option<Matrices>) -> bool {
        /// More would leave each too few on AMD's and Apple's GPUs.
        const MAX_VARYING_THREADS: usize = 256;

        match matrices {
            Some(it) => {
                !it.varies || self.grid[0] * self.grid[1] * it.subgroup <= MAX_VARYING_THREADS
            }
            None => {
                // Beside its sums, it holds what it has fetched of the next slab.
                let threads = self.grid[0] * self.grid[1] * self.teams;
                let fetched = (self.rows() + self.columns()) * self.slab / threads;
                !device.features.has_few_registers || self.share[0] * self.share[1] + fetched <= 48
            }
        }
    }

    /// The columns of a subgroup's results that pass through workgroup memory at a time: a quad for
    /// every thread, if it has as many.
    pub fn strip(self, Matrices { size, subgroup, .. }: Matrices) -> usize {
        size.max(4 * subgroup / size).min(self.share[0])
    }

    /// The bytes of those strips.
    pub fn strip_memory(self, matrices: Matrices) -> usize {
        4 * self.grid[0] * self.grid[1] * matrices.size * (self.strip(matrices) + 4)
    }

    /// The bytes of workgroup memory that the templates declare.
    fn memory(self, matrices: Option<Matrices>) -> usize {
        let Some(matrices) = matrices else {
            let sums = (self.teams - 1) * self.rows() * self.columns();
            let padding = if self.teams == 1 { 8 } else { 0 };
            return 4 * sums.max(self.slab * (self.rows() + padding + self.columns()));
        };
        // The slab of b lies one way if it is dequantized, and otherwise the other.
        let b = self.slab * self.columns() + 8 * self.slab.max(self.columns());
        2 * (self.rows() * (self.slab + 8) + b) + self.strip_memory(matrices)
    }
}

/// The last of each family fits on any device. Storing the first takes from 4 to 15 µs, by its epilogue.
const TILES: [Tile; 11] = [
    Tile::new([16, 16], [8, 8], 16, [1410, 1490, 6000, 7000]),
    Tile::new([16, 8], [8, 12], 16, [1070, 1300, 3600, 8589]),
    Tile::new([8, 16], [8, 8], 16, [755, 870, 1400, 8607]),
    Tile::new([16, 8], [8, 8], 16, [740, 860, 1300, 8933]),
    Tile::new([16, 8], [4, 8], 16, [417, 632, 620, 6400]),
    Tile::new([4, 16], [4, 8], 16, [303, 710, 330, 6300]),
    Tile::new([16, 16], [4, 4], 16, [462, 601, 545, 6148]),
    Tile::new([8, 16], [4, 4], 16, [247, 565, 247, 6067]),
    Tile::new([16, 8], [4, 4], 32, [562, 727, 317, 6360]).teams(2),
    Tile::new([4, 4], [4, 1], 256, [679, 715, 304, 6192]).teams(16),
    Tile::new([8, 4], [4, 4], 64, [384, 650, 451, 6017]).teams(8),
];

/// For fragments of 16 × 16.
const MATRIX_TILES: [Tile; 10] = [
    Tile::new([4, 4], [64, 32], 32, [967, 967, 5764, 7847]),
    Tile::new([2, 2], [64, 64], 32, [408, 682, 3099, 8408]),
    Tile::new([2, 2], [64, 48], 32, [367, 676, 2125, 7963]),
    Tile::new([2, 4], [64, 32], 64, [1091, 1091, 2981, 8078]),
    Tile::new([2, 2], [32, 32], 32, [206, 534, 703, 8389]),
    Tile::new([2, 2], [32, 32], 64, [374, 594, 825, 8773]),
    Tile::new([1, 4], [32, 32], 32, [274, 525, 771, 8975]),
    Tile::new([2, 2], [32, 16], 128, [662, 696, 848, 9015]),
    Tile::new([2, 2], [32, 16], 64, [289, 539, 430, 9090]),
    Tile::new([4, 1], [16, 16], 64, [232, 466, 251, 9808]),
];

/// For weights in blocks of codes. A shorter slab would fetch a sliver of each line of the cache.
const CODED_TILES: [Tile; 4] = [
    Tile::new([2, 2], [64, 64], 64, [1014, 1014, 3622, 9000]),
    Tile::new([2, 2], [32, 32], 64, [424, 627, 377, 8669]),
    Tile::new([2, 2], [32, 16], 64, [338, 571, 244, 7990]),
    Tile::new([4, 1], [16, 16], 64, [294, 533, 204, 8234]),
];

/// A map adds the parts up, with one operand for each.
const MAX_PARTS: usize = 8;

/// A tile, and the number of parts that the depth is split into.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub tile: Tile,
    pub parts: usize,
    pub decision: Decision,
    /// The nanoseconds of the cheapest, whichever was chosen.
    pub price: f64,
}

/// What some work comes to, in one kind of tile.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub tiles: usize,
    pub depth: usize,
    /// Of the result.
    pub elements: usize,
}

/// What should take least time for a product, whose right operand may be in blocks of codes.
pub(crate) fn choose(
    problem: Problem,
    dtype: DataType,
    is_coded: bool,
    device: &Capabilities,
    matrices: Option<Matrices>,
) -> Choice {
    let Problem { batch, rows, columns, depth } = problem;
    let count = |sizes: [usize; 3]| sizes.into_iter().fold(1, usize::saturating_mul);
    let cut = |tile: Tile| {
        let tiles = count([batch, rows.div_ceil(tile.rows()), columns.div_ceil(tile.columns())]);
        let cut = Cut { tiles, depth, elements: count([batch, rows, columns]) };
        (tile.memory(matrices) <= device.workgroup_memory).then_some(cut)
    };
    let family = match matrices {
        Some(_) if is_coded => &CODED_TILES[..],
        Some(_) => &MATRIX_TILES,
        None => &TILES,
    };
    choose_among(family, ("gemm", problem, dtype, is_coded), device, matrices, cut)
}

/// The same among a `family` whose last tile fits any device. `cut` gives `None` for one that does not.
pub(crate) fn choose_among(
    family: &[Tile],
    task: impl Hash,
    device: &Capabilities,
    matrices: Option<Matrices>,
    cut: impl Fn(Tile) -> Option<Cut>,
) -> Choice {
    let fit = |tile: &Tile| matrices.map_or(*tile, |matrices| tile.on(matrices));
    let (mut candidates, mut prices) = (SmallVec::<[_; 80]>::new(), SmallVec::<[_; 80]>::new());
    for (position, tile) in family.iter().map(fit).enumerate() {
        let Some(cut) = cut(tile).filter(|_| tile.fits_registers(device, matrices)) else {
            continue;
        };
        // No part may be left without a slab.
        let suits = |&parts: &usize| {
            let slabs = cut.depth.div_ceil(tile.slab);
            let are_used = (parts - 1) * slabs.div_ceil(parts) < slabs;
            parts == 1 || (are_used && cut.depth >= 32 * parts)
        };
        for parts in (1..=MAX_PARTS).filter(suits) {
            candidates.push((position, parts));
            prices.push(estimate(cut, tile, parts, device, matrices));
        }
    }
    if candidates.is_empty() {
        candidates.push((family.len() - 1, 1));
        prices.push(f64::INFINITY);
    }
    let decision = device.choices.decide((task, matrices.is_some()), &prices);
    let (position, parts) = candidates[decision.candidate];
    let price = prices.iter().copied().fold(f64::INFINITY, f64::min);
    Choice { tile: fit(&family[position]), parts, decision, price }
}

/// Nanoseconds on the device.
fn estimate(
    cut: Cut,
    tile: Tile,
    parts: usize,
    device: &Capabilities,
    matrices: Option<Matrices>,
) -> f64 {
    const SUMMING_DISPATCH: f64 = 3500.0;
    const SUMMED_PER_NANOSECOND: f64 = 5.0;

    let units = device.compute_units;
    let rounds = cut.tiles.saturating_mul(parts).div_ceil(units) as f64;
    let slabs = cut.depth.div_ceil(parts * tile.slab) as f64;
    let Cost { busy, alone, tile, dispatch } = tile.cost.at(device.prices, matrices);
    let product = dispatch + slabs * alone.max(rounds * busy) + rounds * tile;
    if parts == 1 {
        return product;
    }
    let summing = parts as f64 * cut.elements as f64 / (SUMMED_PER_NANOSECOND * units as f64);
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
        let Choice { tile, parts, .. } = choose(problem, DataType::Float32, false, &device, None);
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
