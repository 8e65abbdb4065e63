use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn softmax() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "Softmax", 13).types([DataType::Float16]);
    harness.shapes(|[rows, n]| [[rows, n]]).against(|[x]| {
        let total = |row| (0..x.shape()[1]).map(|column| x.at(&[row, column]).exp()).sum::<f64>();
        Array::from_fn(x.shape(), |at| x.at(at).exp() / total(at[0]))
    })
}
