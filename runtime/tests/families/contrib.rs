use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn cdist() -> Result<()> {
    let harness = Harness::built_in("com.microsoft", "CDist", 1).attribute("metric", "sqeuclidean");
    harness.types([DataType::Float32]).shapes(|[m, n]| [[m, 3], [n, 3]]).against(|[a, b]| {
        let apart = |m, n| (0..3).map(|k| (a.at(&[m, k]) - b.at(&[n, k])).powi(2)).sum();
        Array::from_fn([a.shape()[0], b.shape()[0]], |at| apart(at[0], at[1]))
    })
}
