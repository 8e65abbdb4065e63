//! Checks and exact roundings cost nothing where a model has no need of them.

use opweave::DataType::{self, Bool, Float16, Float32, Int32, Int64};
use opweave::{Result, Tensor};

use crate::models::open;
use crate::onnx::{Message, graph, input, model, node, tensor};

const SIZE: usize = 16;

/// The shader of a graph from the square matrix `x` to `y`, which must be one dispatch.
///
/// It may divide by the `int32` constants `seven` and `sevens`.
fn only_shader(nodes: &[Message], dtype: DataType) -> Result<String> {
    let seven = 7_i32.to_le_bytes();
    let graph = graph(nodes, &[input("x", dtype, &["n", "n"])], &["y"])
        .with_weight(tensor("seven", Int32, &[], &seven))
        .with_weight(tensor("sevens", Int32, &[SIZE as i64], &seven.repeat(SIZE)));
    let zeros = vec![0; dtype.size_in_bytes(SIZE * SIZE).unwrap()];
    let x = Tensor::from_bytes(dtype, [SIZE, SIZE], zeros)?;
    let steps = open(model(graph))?.explain([("x", x)])?;
    let [step] = &steps[..] else { panic!("{steps:#?}") };
    step.wgsl()
}

/// A run waits for the status word, even if all its outputs stay on the device.
fn makes_the_run_wait(shader: &str) -> bool {
    shader.contains("status")
}

#[test]
fn only_an_integer_divisor_that_may_be_zero_is_checked() -> Result<()> {
    for operator in ["Div", "Mod"] {
        for (divisor, dtype, is_checked) in [
            ("x", Int32, true),
            ("x", Int64, true),
            ("seven", Int32, false),
            ("sevens", Int32, false),
            ("x", Float32, false),
        ] {
            let nodes = [node("Add", &["x", "x"], "sum"), node(operator, &["sum", divisor], "y")];
            let shader = only_shader(&nodes, dtype)?;
            assert_eq!(makes_the_run_wait(&shader), is_checked, "{operator} by {dtype} {divisor}");
        }
    }
    Ok(())
}

#[test]
fn float16_is_rounded_in_registers_and_only_for_an_observer() -> Result<()> {
    let roundings = |last: Message| -> Result<usize> {
        let nodes = [
            node("MatMul", &["x", "x"], "product"),
            node("Add", &["product", "x"], "sum"),
            node("LeakyRelu", &["sum"], "active"),
            last,
        ];
        let shader = only_shader(&nodes, Float16)?;
        assert!(!makes_the_run_wait(&shader));
        Ok(shader.matches("unpack2x16float(encode_float(").count())
    };
    assert_eq!(roundings(node("Mul", &["active", "x"], "y"))?, 0);
    assert_eq!(roundings(node("IsInf", &["active"], "y"))?, 3);
    assert_eq!(roundings(node("Cast", &["active"], "y").with_int("to", Bool as i64))?, 3);
    assert_eq!(roundings(node("Equal", &["x", "product"], "y"))?, 1);
    Ok(())
}
