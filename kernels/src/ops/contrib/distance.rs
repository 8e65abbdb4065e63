//! Distances between the rows of two matrices.

use crate::ops::fused::matmul::MAX_PRODUCTS;
use crate::primitives::concat;
use crate::record::prelude::*;

/// It sums squared differences. A matrix product would lose the distances of nearby rows.
#[kernel(domain = "com.microsoft", op = "CDist", since = 1, types = [floats], note = "euclidean and sqeuclidean")]
fn cdist(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = "sqeuclidean")] metric: &str,
) -> Result<Tensor> {
    let is_known = matches!(metric, "euclidean" | "sqeuclidean");
    ensure!(is_known, Unsupported, "the metric {metric:?} is not supported");
    let fits = a.rank() == 2 && b.rank() == 2 && a.shape()[1] == b.shape()[1];
    ensure!(fits, "cannot compare the rows of {a:?} and {b:?}");

    let (rows, step) = (a.shape()[0], (MAX_PRODUCTS / b.shape().elements().max(1)).max(1));
    let mut parts = Vec::new();
    for first in (0..rows.max(1)).step_by(step) {
        let own = a.narrow(0, first, step.min(rows - first))?.unsqueeze(&[1])?;
        let sums = cx.sum((own.expr().widened() - b.expr().widened()).square(), &[2])?.expr();
        let distances = if metric == "euclidean" { sums.sqrt() } else { sums };
        parts.push(cx.map(distances.cast(a.dtype()))?.pick(2, 0)?);
    }
    concat(cx, &parts, 0)
}
