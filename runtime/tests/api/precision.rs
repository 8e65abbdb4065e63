//! `float32` is computed in `float32`, unless a session allows less.

use opweave::DataType::Float32;
use opweave::{Model, Result, Session, Tensor, Tier};

use crate::models::floats;
use crate::onnx::{graph, input, model, node};

#[test]
fn operands_are_rounded_only_if_that_is_allowed_and_pays() -> Result<()> {
    const SIZE: usize = 32;
    // `float16` rounds it to 1.
    let operand = 1.0 + 0.5_f32.powi(12);
    let inputs = ["a", "b"].map(|name| input(name, Float32, &["size", "size"]));
    let product = model(graph(&[node("MatMul", &["a", "b"], "y")], &inputs, &["y"]));
    let product = Model::from_bytes(product.0)?;
    let full = |value: f32| Tensor::from_vec([SIZE, SIZE], vec![value; SIZE * SIZE]);

    for allowed in [false, true] {
        let session = Session::builder().float16_products(allowed).build(product.clone())?;
        let is_rounded = allowed && session.device().tier() == Tier::Matrix;
        let sum = SIZE as f32 * if is_rounded { 1.0 } else { operand };
        let outputs = session.run([("a", full(operand)?), ("b", full(1.0)?)])?;
        assert_eq!(floats(&outputs, "y"), [sum; SIZE * SIZE]);
    }
    Ok(())
}
