use opweave::kernel::{DataType, Harness, Result};

#[test]
fn affine() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "Affine", 1).types([DataType::Float32]);
    harness.attribute("alpha", 2.0).attribute("beta", -1.0).elementwise(|[x]| 2.0 * x - 1.0)
}
