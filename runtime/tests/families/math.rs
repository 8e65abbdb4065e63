use opweave::Tensor;
use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn sub() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "Sub", 14);
    harness.types([DataType::Int64, DataType::Uint8]).elementwise(|[a, b]| a - b)
}

#[test]
fn mat_mul() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "MatMul", 13).types([DataType::Float32]);
    harness.shapes(|[m, k, n]| [[m, k], [k, n]]).against(|[a, b]| {
        let dot = |m, n| (0..a.shape()[1]).map(|k| a.at(&[m, k]) * b.at(&[k, n])).sum();
        Array::from_fn([a.shape()[0], b.shape()[1]], |at| dot(at[0], at[1]))
    })
}

#[test]
fn cum_sum() -> Result<()> {
    let axis = Tensor::from_slice([], &[1_i64])?;
    let harness = Harness::built_in("ai.onnx", "CumSum", 14).constant(1, axis);
    harness.types([DataType::Int32]).shapes(|[rows, n]| [[rows, n]]).against(|[x]| {
        Array::from_fn(x.shape(), |at| (0..=at[1]).map(|column| x.at(&[at[0], column])).sum())
    })
}
