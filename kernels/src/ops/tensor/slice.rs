//! Operators that cut tensors apart and put them together.

use crate::primitives;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", op = "Concat", since = 1)]
fn concat_1(cx: &mut Context, inputs: &[Tensor], #[attr(default = 1)] axis: i64) -> Result<Tensor> {
    concat(cx, inputs, axis)
}

#[kernel(domain = "ai.onnx", since = 4)]
fn concat(cx: &mut Context, inputs: &[Tensor], #[attr] axis: i64) -> Result<Tensor> {
    primitives::concat(cx, inputs, axis)
}

#[kernel(domain = "ai.onnx", since = 1)]
fn split(
    cx: &mut Context,
    input: Tensor,
    split: Option<Host<Vec<i64>>>,
    #[attr(name = "split")] listed_sizes: Option<&[i64]>,
    #[attr(default = 0)] axis: i64,
    #[attr] num_outputs: Option<usize>,
) -> Result<Vec<Tensor>> {
    let axis = input.shape().axis(axis)?;
    let (size, count) = (input.shape()[axis], cx.output_count());
    let parts = num_outputs.unwrap_or(count);
    ensure!(parts == count, "num_outputs is {parts}, but the node has {count} outputs");
    let lengths: Vec<usize> = match split.as_ref().map(|sizes| &sizes[..]).or(listed_sizes) {
        None | Some([]) => {
            let longest = size.div_ceil(count.max(1));
            (0..count).map(|part| size.saturating_sub(part * longest).min(longest)).collect()
        }
        Some(sizes) => {
            let total: i128 = sizes.iter().copied().map(i128::from).sum();
            let fits = total == size as i128 && sizes.iter().all(|&size| size >= 0);
            ensure!(fits, "cannot split axis {axis} of {} into {sizes:?}", input.shape());
            ensure!(sizes.len() == count, "{count} outputs cannot have the sizes {sizes:?}");
            sizes.iter().map(|&size| size as usize).collect()
        }
    };
    let mut end = 0;
    let take = |length| {
        end += length;
        input.narrow(axis, end - length, length)
    };
    lengths.into_iter().map(take).collect()
}

#[kernel(domain = "ai.onnx", op = "Slice", since = 1, note = "bounds are attributes")]
fn slice_1(
    cx: &mut Context,
    data: Tensor,
    #[attr] starts: &[i64],
    #[attr] ends: &[i64],
    #[attr] axes: Option<&[i64]>,
) -> Result<Tensor> {
    let list = |values: &[i64]| Host(values.to_vec());
    slice(cx, data, list(starts), list(ends), axes.map(list), None)
}

#[kernel(domain = "ai.onnx", since = 10)]
pub(crate) fn slice(
    _: &mut Context,
    data: Tensor,
    starts: Host<Vec<i64>>,
    ends: Host<Vec<i64>>,
    axes: Option<Host<Vec<i64>>>,
    steps: Option<Host<Vec<i64>>>,
) -> Result<Tensor> {
    let count = starts.len();
    let agree = [Some(&ends), axes.as_ref(), steps.as_ref()]
        .iter()
        .flatten()
        .all(|list| list.len() == count);
    ensure!(agree, "starts has {count} values, but ends, axes or steps has another number");
    let mut view = data;
    for at in 0..count {
        let axis = view.shape().axis(axes.as_ref().map_or(at as i64, |axes| axes[at]))?;
        let step = steps.as_ref().map_or(1, |steps| steps[at]);
        ensure!(step != 0, "the step along axis {axis} is 0");
        let (start, len) = clamp_range(starts[at], ends[at], step, view.shape()[axis] as i64);
        view = view.stepped(axis, start, len, step)?;
    }
    Ok(view)
}

/// The first index and the number of items that a slice takes from `size` items.
fn clamp_range(start: i64, end: i64, step: i64, size: i64) -> (usize, usize) {
    let [start, end] = [start, end].map(|at| if at < 0 { at + size } else { at });
    let (start, distance) = match size {
        0 => (0, 0),
        _ if step > 0 => (start.clamp(0, size), end.clamp(0, size) - start.clamp(0, size)),
        _ => (start.clamp(0, size - 1), start.clamp(0, size - 1) - end.clamp(-1, size - 1)),
    };
    (start as usize, (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as usize)
}
