//! An author's kernel runs its nodes, whatever the runtime knows of the operator, and no others.

use opweave::DataType::{Float32, Int64};
use opweave::kernel::{Context, Kernel, Result, Tensor};
use opweave::{Model, Session, kernel};

use crate::model::floats;
use crate::onnx::{self, Message, graph, input, model, node, tensor};

/// A model of these nodes and weights, from `x: float32[1, 2]` to `y`.
fn from_x(nodes: &[Message], weights: &[Message]) -> Message {
    let graph = graph(nodes, &[input("x", Float32, &["1", "2"])], &["y"]);
    model(weights.iter().cloned().fold(graph, Message::with_weight)).importing("com.example", 2)
}

fn weight(name: &str, dims: &[i64], values: &[f32]) -> Message {
    tensor(name, Float32, dims, &onnx::floats(values))
}

fn sizes(name: &str, values: &[i64]) -> Message {
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    tensor(name, Int64, &[values.len() as i64], &bytes)
}

/// For `x = [[1, 2]]`, with and without rewrites.
#[track_caller]
fn assert_gives(kernel: Kernel, model: Message, wanted: &[f32]) {
    let model = Model::from_bytes(model.0).unwrap();
    for optimizes in [true, false] {
        let builder = Session::builder().kernel(kernel).optimize(optimizes);
        let session = builder.build(model.clone()).unwrap();
        let outputs = session.run([("x", floats(&[1, 2], &[1.0, 2.0]))]).unwrap();
        let y = outputs.tensor("y").unwrap().cast(Float32).unwrap();
        assert_eq!(y.as_slice::<f32>().unwrap(), wanted, "optimize({optimizes})");
    }
}

#[kernel(domain = "ai.onnx", op = "Sigmoid", since = 1)]
fn plus_ten(cx: &mut Context, x: Tensor, #[attr(default = 10)] amount: i64) -> Result<Tensor> {
    cx.map(x.expr() + amount)
}

#[kernel(domain = "ai.onnx", op = "Mul", since = 1)]
fn difference(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() - b)
}

#[kernel(domain = "ai.onnx", op = "Identity", since = 1)]
fn doubled(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr() * 2)
}

#[kernel(domain = "ai.onnx", op = "Cast", since = 1)]
fn negated(cx: &mut Context, x: Tensor, #[attr] _to: i64) -> Result<Tensor> {
    cx.map(-x.expr())
}

#[kernel(domain = "ai.onnx", op = "Relu", since = 1)]
fn transposed(_: &mut Context, x: Tensor) -> Result<Tensor> {
    x.permute(&[1, 0])
}

#[kernel(domain = "ai.onnx", op = "MatMul", since = 1)]
fn left_operand(_: &mut Context, a: Tensor, _b: Tensor) -> Result<Tensor> {
    Ok(a)
}

#[kernel(domain = "ai.onnx", op = "Neg", since = 1, types = [i32])]
fn for_integers(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "com.example", op = "Inner", since = 2)]
fn sum(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    cx.map(a.expr() + b)
}

#[kernel(domain = "opweave", op = "GatedSilu", since = 1)]
fn gate_alone(_: &mut Context, gate: Tensor, _up: Tensor) -> Result<Tensor> {
    Ok(gate)
}

fn swiglu() -> Message {
    let gate = [node("Sigmoid", &["x"], "s"), node("Mul", &["x", "s"], "a")];
    from_x(&[&gate[..], &[node("Mul", &["a", "x"], "y")]].concat(), &[])
}

#[test]
fn no_rule_takes_its_node_into_a_pattern() {
    assert_gives(plus_ten::KERNEL, swiglu(), &[11.0, 48.0]);
}

#[test]
fn its_products_are_not_joined() {
    let products = ["a", "b", "c"].map(|name| node("MatMul", &["x", &format!("w{name}")], name));
    let weights = ["wa", "wb", "wc"].map(|name| weight(name, &[2, 8], &[1.0; 16]));
    let nodes = [&products[..], &[node("Sum", &["a", "b", "c"], "y")]].concat();
    assert_gives(left_operand::KERNEL, from_x(&nodes, &weights), &[3.0, 6.0]);
}

#[test]
fn its_node_is_not_dropped_as_changing_nothing() {
    assert_gives(doubled::KERNEL, from_x(&[node("Identity", &["x"], "y")], &[]), &[2.0, 4.0]);
    let cast = node("Cast", &["x"], "y").with_int("to", Float32.number().into());
    assert_gives(negated::KERNEL, from_x(&[cast], &[]), &[-1.0, -2.0]);
}

#[test]
fn its_shape_is_not_taken_for_the_standard_one() {
    let nodes = [node("Relu", &["x"], "r"), node("Shape", &["r"], "y")];
    assert_gives(transposed::KERNEL, from_x(&nodes, &[]), &[2.0, 1.0]);
}

#[test]
fn constants_are_folded_with_it() {
    let nodes = [node("Sigmoid", &["w"], "s"), node("Add", &["x", "s"], "y")];
    assert_gives(plus_ten::KERNEL, from_x(&nodes, &[weight("w", &[], &[5.0])]), &[16.0, 17.0]);
}

#[test]
fn it_may_have_attributes_that_the_built_in_kernel_lacks() {
    let nodes = [node("Sigmoid", &["x"], "y").with_int("amount", 3)];
    assert_gives(plus_ten::KERNEL, from_x(&nodes, &[]), &[4.0, 5.0]);
}

#[test]
fn the_built_in_kernel_serves_the_other_types() {
    assert_gives(for_integers::KERNEL, from_x(&[node("Neg", &["x"], "y")], &[]), &[-1.0, -2.0]);
}

#[test]
fn it_serves_a_fused_operator_that_it_names() {
    let model = Model::from_bytes(swiglu().0).unwrap();
    let session = Session::builder().kernel(gate_alone::KERNEL).build(model).unwrap();
    let outputs = session.run([("x", floats(&[1, 2], &[1.0, 2.0]))]).unwrap();
    assert_eq!(outputs.tensor("y").unwrap().as_slice::<f32>().unwrap(), [1.0, 2.0]);
}

#[test]
fn it_does_not_run_the_standard_nodes_that_a_rewrite_adds() {
    // The rewrite makes a Mul and an Add of the normalization. The variance hides its epsilon.
    let nodes = [
        node("Reshape", &["x", "shape"], "image"),
        node("Conv", &["image", "filter"], "features"),
        node("BatchNormalization", &["features", "scale", "zero", "zero", "variance"], "normal"),
        node("Round", &["normal"], "y"),
    ];
    let weights = [
        sizes("shape", &[1, 1, 2]),
        weight("filter", &[1, 1, 1], &[1.0]),
        weight("scale", &[1], &[300.0]),
        weight("zero", &[1], &[0.0]),
        weight("variance", &[1], &[10_000.0]),
    ];
    assert_gives(difference::KERNEL, from_x(&nodes, &weights), &[3.0, 6.0]);
}

fn call(function: &str, inputs: &[&str], output: &str) -> Message {
    node(function, inputs, output).in_domain("com.example")
}

#[test]
fn it_does_not_run_the_nodes_that_inlining_adds() {
    let model = from_x(&[call("Inner", &["x"], "y")], &[]);
    let model = model.with_function("Inner", &["a"], &[node("Neg", &["a"], "b")], "b");
    assert_gives(doubled::KERNEL, model, &[-1.0, -2.0]);
}

#[test]
fn it_wins_over_a_function_of_the_model() {
    // The body cannot run, and ignores an input that is computed further down.
    let branch = graph(&[node("Unheard", &["a"], "z")], &[], &["z"]);
    let choice = node("If", &["a"], "c").with_graph("then_branch", &branch);
    let with_functions = |nodes: &[Message]| {
        from_x(nodes, &[tensor("true", opweave::DataType::Bool, &[], &[1])])
            .with_function("Inner", &["a", "b"], std::slice::from_ref(&choice), "c")
            .with_function("Outer", &["a", "b"], &[call("Inner", &["a", "b"], "c")], "c")
    };
    let later = node("Add", &["x", "x"], "later");
    for function in ["Inner", "Outer"] {
        let caller = |output| call(function, &["x", "later"], output);
        assert_gives(sum::KERNEL, with_functions(&[caller("y"), later.clone()]), &[3.0, 6.0]);

        let branch = graph(&[caller("z")], &[], &["z"]);
        let around = node("If", &["true"], "y").with_graph("then_branch", &branch);
        let around = around.with_graph("else_branch", &branch);
        assert_gives(sum::KERNEL, with_functions(&[around, later.clone()]), &[3.0, 6.0]);
    }
}

#[test]
fn it_runs_within_a_function_of_the_model() {
    let model = from_x(&[call("Outer", &["x"], "y")], &[]);
    let model = model.with_function("Outer", &["a"], &[node("Sigmoid", &["a"], "b")], "b");
    assert_gives(plus_ten::KERNEL, model, &[11.0, 12.0]);
}
