//! A new size calls only the kernels that it reaches, and equal layers only once.

use std::cell::Cell;

use opweave::DataType::Float32;
use opweave::kernel::Context;
use opweave::{Model, Result, Session, Tensor, kernel};

use crate::models::{floats, rows};
use crate::onnx::{graph, input, model, node};

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
}

/// Adds the number of rows.
#[kernel(domain = "com.example", since = 1)]
fn counted(cx: &mut Context, x: kernel::Tensor) -> Result<kernel::Tensor> {
    CALLS.set(CALLS.get() + 1);
    cx.map(x.expr() + x.shape()[0] as f32)
}

#[test]
fn a_new_size_calls_one_of_the_layers_that_it_reaches() -> Result<()> {
    let layer = |from: &str, to: &str| node("Counted", &[from], to).in_domain("com.example");
    let chain = |names: [&str; 4]| [0, 1, 2].map(|at| layer(names[at], names[at + 1]));
    let nodes: Vec<_> =
        [["a", "b", "c", "d"], ["w", "x", "y", "z"]].into_iter().flat_map(chain).collect();
    let inputs = ["a", "w"].map(|name| input(name, Float32, &[name, "3"]));
    let model = model(graph(&nodes, &inputs, &["b", "c", "d", "z"])).importing("com.example", 1);
    let session = Session::builder().kernel(counted::KERNEL).build(Model::from_bytes(model.0)?)?;

    for (count, calls) in [(9, 6), (10, 1), (15, 1), (10, 0), (17, 6)] {
        let before = CALLS.get();
        let outputs = session.run([("a", rows(count, 0.0)), ("w", rows(5, 0.0))])?;
        assert_eq!(CALLS.get() - before, calls, "at {count} rows");
        assert_eq!(floats(&outputs, "d"), vec![3.0 * count as f32; 3 * count]);
        assert_eq!(floats(&outputs, "z"), [15.0; 15]);
    }
    Ok(())
}

#[test]
fn what_follows_a_readback_is_replayed_and_revised_too() -> Result<()> {
    let layer = |from: &str, to: &str| node("Counted", &[from], to).in_domain("com.example");
    let nodes = [
        node("Cast", &["mask"], "is_kept").with_int("to", 9),
        node("Compress", &["x", "is_kept"], "kept").with_int("axis", 0),
        layer("kept", "a"),
        layer("a", "b"),
        layer("b", "y"),
    ];
    let inputs = [input("x", Float32, &["rows", "3"]), input("mask", Float32, &["rows"])];
    let model = model(graph(&nodes, &inputs, &["kept", "a", "b", "y"])).importing("com.example", 1);
    let session = Session::builder().kernel(counted::KERNEL).build(Model::from_bytes(model.0)?)?;

    for (count, kept, calls) in [(100, 71, 3), (100, 71, 0), (100, 73, 1), (101, 71, 0)] {
        let before = CALLS.get();
        let mask: Vec<_> = (0..count).map(|row| f32::from(row < kept)).collect();
        let mask = Tensor::from_vec([count], mask)?;
        let outputs = session.run([("x", rows(count, 0.0)), ("mask", mask)])?;
        assert_eq!(CALLS.get() - before, calls, "at {kept} of {count} rows");
        assert_eq!(floats(&outputs, "y"), vec![3.0 * kept as f32; 3 * kept]);
    }
    Ok(())
}
