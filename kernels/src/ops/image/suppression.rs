//! NonMaxSuppression. The GPU picks the boxes, and the host lists the picks.

use crate::ir::{Template, builtin};
use crate::record::prelude::*;

static SUPPRESS: Template = builtin!("order", "suppress");

const THREADS: usize = 256;
/// Mesa 22 ends a thread's loops after 65,535 iterations.
const MAX_ITERATIONS: usize = 60_000;

#[kernel(domain = "ai.onnx", since = 10, types = [f16, bf16, f32])]
fn non_max_suppression(
    cx: &mut Context,
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Option<Host<Vec<i64>>>,
    iou_threshold: Option<Host<Vec<f32>>>,
    score_threshold: Option<Host<Vec<f32>>>,
    #[attr(default = false)] center_point_box: bool,
) -> Result<Tensor> {
    let (batch, classes, count) = match scores.shape()[..] {
        [batch, classes, count] if boxes.shape()[..] == [batch, count, 4] => {
            (batch, classes, count)
        }
        _ => bail!("the boxes {boxes:?} do not fit the scores {scores:?}"),
    };
    let limit = first(max_output_boxes_per_class).unwrap_or(0).clamp(0, count as i64) as usize;
    let overlap = first(iou_threshold).unwrap_or(0.0);
    ensure!((0.0..=1.0).contains(&overlap), "iou_threshold {overlap} should lie between 0 and 1");
    if limit == 0 || scores.shape().elements() == 0 {
        return Tensor::empty([0, 3].into(), DataType::Int64);
    }

    let scores = scores.expr().widened();
    let is_candidate = match first(score_threshold) {
        Some(threshold) => scores.gt(threshold),
        None => !scores.is_nan(),
    };
    let mut remaining = is_candidate.cast(DataType::Uint32);
    let mut picks = Tensor::full(&[batch, classes, limit], DataType::Int32, -1)?;
    let rounds = (MAX_ITERATIONS / (count.div_ceil(THREADS) + 2)).max(1);
    let mut listed: Vec<i64> = Vec::new();
    for (start, number) in (0..limit).step_by(rounds).zip(1_usize..) {
        let end = limit.min(start + rounds);
        let [left, picked] = cx
            .dispatch(&SUPPRESS)
            .constant("centred", center_point_box)
            .uniform("classes", classes)
            .uniform("count", count)
            .uniform("limit", limit)
            .uniform("start", start)
            .uniform("end", end)
            .uniform("overlap", overlap)
            .input("boxes", &boxes)
            .input("scores", &scores)
            .update("remaining", remaining)
            .update("picks", picks)
            .workgroups(batch * classes)
            .run()?;
        (remaining, picks) = (left.into(), picked);
        // Each readback repeats the dispatches before it, so they come ever further apart.
        if end == limit || number.is_power_of_two() {
            listed = cx.value(&picks)?;
            if listed.chunks(limit).all(|picks| picks[end - 1] < 0) {
                break;
            }
        }
    }

    let triple = |(at, &pick): (usize, &i64)| {
        let row = at / limit;
        (pick >= 0).then_some([(row / classes) as i64, (row % classes) as i64, pick])
    };
    let triples: Vec<[i64; 3]> = listed.iter().enumerate().filter_map(triple).collect();
    Tensor::from_slice([triples.len(), 3], triples.as_flattened())
}

/// The value of an optional scalar. An empty tensor counts as left out.
fn first<T: Copy>(input: Option<Host<Vec<T>>>) -> Option<T> {
    input?.first().copied()
}
