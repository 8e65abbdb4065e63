//! The few tuned computations that operators are built from.

mod attention;
pub(crate) mod conv;
mod fourier;
mod matmul;
mod order;
mod public;
mod quantized;
mod reduce;
pub(crate) mod tensor;

pub(crate) use self::attention::{
    Attention, CodedHeads, Recurrence, Scoring, Stage, attend, extend_past, head_sizes,
    merge_heads, split_heads, weigh_values,
};
pub(crate) use self::conv::{
    AutoPad, Window, WindowAttributes, convolve, convolve_transposed, overlap_add, per_axis, pool,
};
pub(crate) use self::fourier::fourier_transform;
pub(crate) use self::matmul::{Unit, Walk, matmul};
pub(crate) use self::order::{
    SortOrder, argsort, invert_indices, positions_where, scan, scan_segments,
};
pub(crate) use self::public::PUBLIC;
pub(crate) use self::quantized::{
    BlockMatrix, Codes, ExpertWeights, Quantization, Routing, along_axis, integer_convolve,
    integer_matmul, multiply_computed, quantize_dynamically, single, unpack,
};
pub(crate) use self::reduce::{
    Reduction, integer_l2, integer_log_sum, integer_log_sum_exp, log_softmax, mean, normalize,
    reduce, softmax,
};
pub(crate) use self::tensor::{
    Appendix, Interpolation, Stack, Tap, blending_type, combine, concat, gather_along, gather_item,
    headroom_of, interpolate, may_assume, restore,
};
