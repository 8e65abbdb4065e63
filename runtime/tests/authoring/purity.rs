//! `pure = false` keeps equal nodes apart, and keeps them from being computed at load.

use std::cell::Cell;

use opweave::DataType::Float32;
use opweave::kernel::{Context, Kernel, Result, Tensor};
use opweave::{Model, Session, kernel};

use crate::model::floats;
use crate::onnx::{self, graph, input, model, node, tensor};

thread_local! {
    static CALLS: Cell<i32> = const { Cell::new(0) };
}

/// Adds the number of its call.
#[kernel(domain = "com.example", op = "Stamp", since = 1, pure = false)]
fn impure(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    CALLS.set(CALLS.get() + 1);
    cx.map(x.expr() + CALLS.get())
}

#[kernel(domain = "com.example", op = "Stamp", since = 1)]
fn pure(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    impure(cx, x)
}

/// `y = Stamp(operand) - Stamp(operand)`, where the operand is the input `x` or the weight `w`.
fn open(kernel: Kernel, operand: &str) -> Result<Session> {
    let stamp = |output| node("Stamp", &[operand], output).in_domain("com.example");
    let nodes = [stamp("a"), stamp("b"), node("Sub", &["b", "a"], "y")];
    let graph = graph(&nodes, &[input("x", Float32, &["length"])], &["y"]);
    let model = model(graph.with_weight(tensor("w", Float32, &[], &onnx::floats(&[0.0]))));
    CALLS.set(0);
    Session::builder().kernel(kernel).build(Model::from_bytes(model.importing("com.example", 1).0)?)
}

#[test]
fn only_pure_nodes_are_merged() -> Result<()> {
    for (kernel, difference) in [(pure::KERNEL, 0.0), (impure::KERNEL, 1.0)] {
        let session = open(kernel, "x")?;
        // The plans for the later lengths are revisions of the first.
        for length in 5..8 {
            let outputs = session.run([("x", floats(&[length], &vec![0.0; length]))])?;
            assert_eq!(outputs.tensor("y")?.as_slice::<f32>()?, vec![difference; length]);
        }
    }
    Ok(())
}

#[test]
fn only_pure_nodes_are_computed_at_load() -> Result<()> {
    open(impure::KERNEL, "w")?;
    assert_eq!(CALLS.get(), 0);
    open(pure::KERNEL, "w")?;
    assert_ne!(CALLS.get(), 0);
    Ok(())
}
