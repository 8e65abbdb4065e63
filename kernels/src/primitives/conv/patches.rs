//! Small 2-D windows on cooperative matrices, which read each pixel once instead of once a tap.

use super::Window;
use crate::ir::{Template, builtin};
use crate::primitives::matmul::gemm::Gemm;
use crate::primitives::matmul::tile::{self, Cut, Tile};
use crate::record::prelude::*;
use crate::types::Matrices;

static CONV_MATRIX: Template = builtin!("conv", "conv_matrix");

/// For fragments of 16 × 16. A cost's slab is all nine taps of its channels.
const TILES: [Tile; 5] = [
    Tile::new([2, 4], [64, 64], 16, [3508, 3508, 5204, 8582]),
    Tile::new([2, 2], [32, 64], 16, [1120, 2090, 1270, 8225]),
    Tile::new([1, 4], [32, 64], 16, [1654, 3217, 854, 9000]),
    Tile::new([1, 4], [32, 32], 16, [1026, 2630, 322, 9000]),
    Tile::new([1, 4], [16, 32], 16, [822, 2563, 92, 9000]),
];
const SLAB: usize = 16;
const TAPS: [usize; 2] = [3, 3];

/// Computes `product`, whose rows are the windows of `image`, which has its channels last.
/// `None` unless that should take less time than gathering the windows.
pub(super) fn convolve(
    cx: &mut Context,
    image: &Tensor,
    window: &Window,
    product: &Gemm,
) -> Result<Option<Tensor>> {
    /// What gathering adds to the time of a plain product.
    const GATHERING: f64 = 1.27;

    let (images, channels) = (image.shape()[0], image.shape()[image.rank() - 1]);
    let is_plain =
        window.is_dense(&TAPS) && product.problem.batch == 1 && channels.is_multiple_of(SLAB);
    let Some(matrices) = cx.capabilities.matrices_for(product.dtype).filter(|_| is_plain) else {
        return Ok(None);
    };
    let patches = |tile: Tile, [height, width]: [usize; 2]| {
        [height.div_ceil(tile.rows() / matrices.size), width.div_ceil(matrices.size)]
    };
    let [most_images, most_height, most_width] =
        [0, 1, 2].map(|axis| cx.capacity(&product.shape, [axis]));
    let cut = |tile: Tile| {
        let [down, across] = patches(tile, [most_height, most_width]);
        let tiles = [most_images, down, across, product.problem.columns.div_ceil(tile.columns())];
        let elements = [product.capacity.rows, product.problem.columns];
        let [tiles, elements] = [&tiles[..], &elements].map(|it| Shape::from(it).elements());
        (memory(tile, matrices) <= cx.capabilities.workgroup_memory).then_some(Cut {
            tiles,
            depth: channels,
            elements,
        })
    };
    let task = ("patches", product.capacity, most_width, product.dtype);
    let choice = tile::choose_among(&TILES, task, &cx.capabilities, Some(matrices), cut);
    let gathered =
        tile::choose(product.capacity, product.dtype, false, &cx.capabilities, Some(matrices));
    if choice.price > GATHERING * gathered.price {
        return Ok(None);
    }

    let patches = patches(choice.tile, [window.output[0], window.output[1]]);
    let dispatch = (window.describe(cx.dispatch(&CONV_MATRIX).matrices(matrices)))
        .constant("taps_down", TAPS[0])
        .constant("taps_across", TAPS[1])
        .list("output", &window.output)
        .divisor("patches_down", patches[0])
        .divisor("patches_across", patches[1])
        .uniform("channels", channels)
        .input("a", image)
        .octets(true);
    let row_tiles = images * patches[0] * patches[1];
    let parts = product.dispatch(dispatch, choice, Some(matrices), [row_tiles, channels])?;
    product.join(cx, &parts).map(Some)
}

/// The bytes of workgroup memory that the template declares.
fn memory(tile: Tile, matrices: Matrices) -> usize {
    let (lines, line) = (tile.rows() / matrices.size + TAPS[0] - 1, matrices.size + TAPS[1] - 1);
    let patch = lines.div_ceil(2) * line * (2 * SLAB + 8);
    2 * (patch + TAPS[0] * SLAB * (tile.columns() + 8)) + tile.strip_memory(matrices)
}
