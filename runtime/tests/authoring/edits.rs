//! Inner values as outputs, and nodes that are kept in `float32`.

use opweave::{DataType, Model, Result, Session, Tensor};

use crate::model::floats;
use crate::onnx::{self, node};

/// `y = |x|` by way of its square, in `float16`, and then a comparison.
pub fn magnitude() -> Model {
    let nodes = [
        node("Relu", &["x"], "positive").named("relu"),
        node("MatMul", &["positive", "positive"], "squared").named("square"),
        node("Sqrt", &["squared"], "y").named("root"),
        node("Cast", &["y"], "wide").with_int("to", 1).named("cast"),
    ];
    let inputs = [onnx::input("x", DataType::Float16, &["n"])];
    Model::from_bytes(onnx::model(onnx::graph(&nodes, &inputs, &["y", "wide"])).0).unwrap()
}

pub fn halves(values: &[f32]) -> Tensor {
    floats(&[values.len()], values).cast(DataType::Float16).unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<f32> {
    tensor.cast(DataType::Float32).unwrap().as_slice().unwrap().to_vec()
}

#[test]
fn any_value_can_be_an_output() -> Result<()> {
    let builder = Session::builder().output("squared").output("y").output("x").output("squared");
    let session = builder.build(magnitude())?;
    let names: Vec<_> = session.outputs().iter().map(|output| output.name()).collect();
    assert_eq!(names, ["y", "wide", "squared", "x"]);
    let outputs = session.run([("x", halves(&[3.0, -1.0, 4.0]))])?;
    assert_eq!(numbers(outputs.tensor("squared")?), [25.0]);
    assert_eq!(numbers(outputs.tensor("y")?), [5.0]);
    Ok(())
}

#[test]
fn an_unknown_name_is_refused_with_a_hint() {
    let builder = Session::builder;
    for (builder, ending) in [
        (builder().output("sqared"), r#"no value "sqared"; did you mean "squared"?"#),
        (builder().output("relu"), r#"that is a node, whose outputs are ["positive"]"#),
        (builder().output("unlike"), r#"no value "unlike""#),
        (builder().keep_in_float32("rot"), r#"to keep in float32; did you mean "root"?"#),
        (builder().keep_in_float32("y"), r#"that is a value, which the node "root" makes"#),
    ] {
        let message = builder.build(magnitude()).unwrap_err().to_string();
        assert!(message.ends_with(ending), "{message}");
    }
}

#[test]
fn kept_nodes_pass_float32_to_each_other_and_the_model_keeps_its_types() -> Result<()> {
    for optimizes in [true, false] {
        let run = |kept: &[&str]| {
            let builder = Session::builder().optimize(optimizes);
            let builder = kept.iter().fold(builder, |builder, &name| builder.keep_in_float32(name));
            builder.build(magnitude())?.run([("x", halves(&[300.0, 400.0]))])
        };
        let outputs = run(&["square", "root", "cast"])?;
        let [y, wide] = [outputs.tensor("y")?, outputs.tensor("wide")?];
        assert_eq!([y.dtype(), wide.dtype()], [DataType::Float16, DataType::Float32]);
        assert_eq!([numbers(y), numbers(wide)], [[500.0]; 2]);
        assert_eq!(numbers(run(&["square"])?.tensor("y")?), [f32::INFINITY]);
    }
    Ok(())
}

#[test]
fn a_kept_node_is_computed_once() -> Result<()> {
    let session = Session::builder().keep_in_float32("square").build(magnitude())?;
    let steps = session.explain([("x", halves(&[3.0, 4.0]))])?;
    assert_eq!(steps.iter().filter(|step| step.operations() > 0).count(), 1);
    Ok(())
}
