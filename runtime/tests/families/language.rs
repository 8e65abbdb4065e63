use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn rotary_embedding() -> Result<()> {
    let harness = Harness::built_in("ai.onnx", "RotaryEmbedding", 23).types([DataType::Float32]);
    let shapes =
        |[length]: [usize; 1]| [vec![1, 2, length, 6], vec![1, length, 3], vec![1, length, 3]];
    harness.shapes(shapes).against(|[x, cos, sin]| {
        Array::from_fn(x.shape(), |at| {
            let (angle, sign) = ([0, at[2], at[3] % 3], if at[3] < 3 { -1.0 } else { 1.0 });
            let partner = x.at(&[0, at[1], at[2], (at[3] + 3) % 6]);
            x.at(at) * cos.at(&angle) + sign * partner * sin.at(&angle)
        })
    })
}
