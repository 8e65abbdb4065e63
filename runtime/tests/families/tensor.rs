use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn gather() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "Gather", 13).types([DataType::Float16]);
    let harness = harness.input_type(1, DataType::Int64).range(1, -5.0..5.0);
    harness.shapes(|[n, width]| [vec![5, width], vec![n]]).against(|[table, ids]| {
        let row = |at: usize| ids[at].rem_euclid(5.0) as usize;
        Array::from_fn([ids.len(), table.shape()[1]], |at| table.at(&[row(at[0]), at[1]]))
    })
}
