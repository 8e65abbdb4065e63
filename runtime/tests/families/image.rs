use opweave::Tensor;
use opweave::kernel::{Array, DataType, Harness, Result};

#[test]
fn resize_to_the_nearest() -> Result<()> {
    let scales = Tensor::from_slice([4], &[1.0_f32, 1.0, 2.0, 3.0])?;
    let harness = Harness::built_in("ai.onnx", "Resize", 19).omit(1).constant(2, scales);
    harness.types([DataType::Uint8]).shapes(|[h, w]| [[1, 2, h + 1, w + 1]]).against(|[x]| {
        let shape = [1, 2, 2 * x.shape()[2], 3 * x.shape()[3]];
        Array::from_fn(shape, |at| x.at(&[0, at[1], at[2] / 2, at[3] / 3]))
    })
}
