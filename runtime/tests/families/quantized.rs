use opweave::kernel::{DataType, Harness, Result};

#[test]
fn dequantize_linear() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "DequantizeLinear", 21).types([DataType::Int8]);
    let harness = harness.input_type(1, DataType::Float32).output_type(0, DataType::Float32);
    let per_column = |[rows, n]: [usize; 2]| [vec![rows, n], vec![n], vec![n]];
    harness.shapes(per_column).elementwise(|[x, scale, zero]| (x - zero) * scale)
}
