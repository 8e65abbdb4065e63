use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn mean_square() -> Result<()> {
    let harness = Harness::built_in("opweave", "MeanSquare", 1).attribute("axes", vec![1_i64]);
    harness.types([DataType::Float16]).shapes(|[rows, n]| [[rows, n + 1]]).against(|[x]| {
        let mean = |row: &[f64]| row.iter().map(|x| x * x).sum::<f64>() / row.len() as f64;
        Array::new([x.shape()[0], 1], x.chunks(x.shape()[1]).map(mean))
    })
}
