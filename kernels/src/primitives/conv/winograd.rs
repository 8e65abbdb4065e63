//! Windows of 3 × 3 by Winograd's F(4 × 4, 3 × 3), which needs a quarter of the multiplications.
//!
//! Patches of 6 × 6 pixels, and the filters, each become their values at 36 points. One matrix product
//! for each point then gives the values of 4 × 4 results. The filters are transformed in every run,
//! since keeping them so would take four times their memory.

use super::Window;
use crate::ir::{Template, builtin};
use crate::primitives::matmul::gemm::Gemm;
use crate::primitives::matmul::tile::{self, Problem};
use crate::record::prelude::*;
use crate::types::Capabilities;

static PATCHES: Template = builtin!("conv", "winograd_patches");
static FILTERS: Template = builtin!("conv", "winograd_filters");
static RESULTS: Template = builtin!("conv", "winograd_results");

/// The results of a patch, along each axis.
const SIDE: usize = 4;
const POINTS: usize = 36;
/// The elements of each of the three transformed tensors, which a direct product does without.
/// With these a network's memory grows by about a tenth, and with twice as many by a third.
const MAX_SCRATCH: usize = 10 << 20;
/// A thread that sums its windows directly stays below the 65,535 iterations at which Mesa 22 stops.
const MAX_CHANNELS: usize = 1536;

/// Computes `direct`, whose rows are the windows of `image`, which has its channels last.
/// `None` unless that should take much less time than gathering the windows.
pub(super) fn convolve(
    cx: &mut Context,
    image: &Tensor,
    window: &Window,
    direct: &Gemm,
) -> Result<Option<Tensor>> {
    let (channels, filters) = (image.shape()[image.rank() - 1], direct.problem.columns);
    let suits = window.is_dense(&[3, 3])
        && direct.problem.batch == 1
        && channels <= MAX_CHANNELS
        && channels.is_multiple_of(4)
        && filters.is_multiple_of(4)
        && cx.capabilities.matrices_for(direct.dtype).is_none();
    let Some(weights) = direct.b.as_ref().filter(|_| suits) else { return Ok(None) };

    let patches = |[images, height, width]: [usize; 3]| {
        Shape::from([images, height.div_ceil(SIDE), width.div_ceil(SIDE)])
    };
    let grid = patches([0, 1, 2].map(|axis| direct.shape[axis]));
    let most = patches([0, 1, 2].map(|axis| cx.capacity(&direct.shape, [axis])));
    let rows = grid.elements();
    let problem = Problem { batch: POINTS, rows, columns: filters, depth: channels };
    let capacity = Problem { rows: most.elements(), ..problem };
    if !pays(capacity, direct, &cx.capabilities) {
        return Ok(None);
    }

    let [a] = (window.describe(cx.dispatch(&PATCHES)))
        .shape("grid", &grid.clone().then(&[channels].into()))
        .input("x", image)
        .output("y", [POINTS, rows, channels], DataType::Float32)
        .threads(rows * channels)
        .run()?;
    let [b] = (cx.dispatch(&FILTERS).input("w", weights))
        .output("y", [POINTS, channels, filters], DataType::Float32)
        .threads(channels * filters)
        .run()?;
    let (shape, dtype) = (Shape::from([POINTS, rows, filters]), DataType::Float32);
    let product = Gemm { problem, capacity, b: Some(b), shape, interleaved: false, dtype };
    let sums = product.run(cx, channels, |it| it.constant("spatial", 0).input("a", a))?;

    let [y] = (window.describe(cx.dispatch(&RESULTS)))
        .shape("grid", &grid.then(&[filters / 4].into()))
        .list("output", &window.output)
        .uniform("channels", channels)
        .input("sums", sums)
        .quads(true)
        .input("x", image)
        .input("w", weights)
        .quads(true)
        .output("y", direct.shape.clone(), direct.dtype)
        .quads(true)
        .threads(rows * filters / 4 * SIDE)
        .run()?;
    Ok(Some(y))
}

/// Whether the `transformed` product, with the passes around it, beats the `direct` one.
fn pays(transformed: Problem, direct: &Gemm, device: &Capabilities) -> bool {
    /// Of the three passes on an H200: the nanoseconds to start them, and the elements that a compute
    /// unit moves in one.
    const DISPATCHES: f64 = 12_000.0;
    const MOVED_PER_NANOSECOND: f64 = 3.5;
    /// A small gain is not worth the memory, the shaders and the larger rounding errors.
    const MARGIN: f64 = 1.3;

    let Problem { rows, columns, depth, .. } = transformed;
    let scratch = [[rows, depth], [depth, columns], [rows, columns]]
        .map(|[down, across]| Shape::from([POINTS, down, across]).elements());
    if scratch.iter().any(|&elements| elements > MAX_SCRATCH) {
        return false;
    }
    let moved = scratch.iter().sum::<usize>() as f64 / device.compute_units as f64;
    let passes =
        DISPATCHES * device.prices.dispatch + moved / MOVED_PER_NANOSECOND * device.prices.memory;
    let price = |problem, dtype| tile::choose(problem, dtype, false, device, None).price;
    MARGIN * (passes + price(transformed, DataType::Float32)) < price(direct.capacity, direct.dtype)
}
