use opweave::kernel::{DataType, Harness, Result};

#[test]
fn binarizer() -> Result<()> {
    let harness = Harness::built_in("ai.onnx.ml", "Binarizer", 1).types([DataType::Float32]);
    harness.attribute("threshold", 1.0).elementwise(|[x]| f64::from(x > 1.0))
}
