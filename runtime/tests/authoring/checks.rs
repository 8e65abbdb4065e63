//! A check names the node at which a planted fault lies.

use opweave::check::{Cause, Check, Reference, Report};
use opweave::kernel::{Context, Kernel, Tensor};
use opweave::{DataType, Model, Result, Session, Tier, kernel};

use crate::edits::{halves, magnitude};
use crate::model::floats;
use crate::onnx::{self, Message, node};

fn check(nodes: &[Message], kernels: &[Kernel], reference: Reference) -> Result<Report> {
    let scalar = |name, value| onnx::tensor(name, DataType::Float32, &[], &onnx::floats(&[value]));
    let graph = onnx::graph(nodes, &[onnx::input("x", DataType::Float32, &["rows", "3"])], &["y"]);
    let weights = [scalar("one", 1.0), scalar("two", 2.0), scalar("masked", f32::NEG_INFINITY)];
    let model = onnx::model(weights.into_iter().fold(graph, Message::with_weight));
    let builder = kernels.iter().fold(Session::builder(), |builder, &it| builder.kernel(it));
    let session = builder.build(Model::from_bytes(model.0)?)?;
    let x = floats(&[2, 3], &[0.5, -1.0, 2.0, 0.0, 1.5, -0.25]);
    Check::new().reference(reference).run(&session, [("x", x)])
}

#[track_caller]
fn assert_found(report: &Report, cause: Cause, node: &str) {
    let found = report.finding.as_ref().map(|finding| (finding.cause, finding.node.as_deref()));
    assert_eq!(found, Some((cause, Some(node))), "{report:#}");
}

fn gelu() -> [Message; 6] {
    [
        node("Tanh", &["x"], "bent"),
        node("Div", &["bent", "two"], "scaled"),
        node("Erf", &["scaled"], "erf"),
        node("Add", &["erf", "one"], "gate"),
        node("Mul", &["gate", "x"], "gated"),
        node("Softmax", &["gated"], "y"),
    ]
}

#[test]
fn a_sound_model_has_no_finding() -> Result<()> {
    for reference in [Reference::Float32, Reference::Unoptimized, Reference::Tier(Tier::Baseline)] {
        let report = check(&gelu(), &[], reference)?;
        assert!(report.finding.is_none(), "{report:#}");
        let nodes: Vec<_> = report.values.iter().map(|value| &*value.node).collect();
        assert_eq!(nodes, ["bent", "gated", "y"]);
        assert!(report.outputs[0].error.is_some_and(|error| error < 1e-5), "{report:#}");
    }
    Ok(())
}

#[test]
fn an_overflow_is_named_and_the_advice_mends_it() -> Result<()> {
    let x = [("x", halves(&[300.0, 400.0]))];
    let report = Check::new().run(&Session::builder().build(magnitude())?, x.clone())?;
    assert_found(&report, Cause::Overflow, "square");
    assert_eq!(report.overflows, ["square"]);
    assert_eq!(report.float32_nodes, ["square", "root"]);

    let builder =
        report.float32_nodes.iter().fold(Session::builder(), |it, node| it.keep_in_float32(node));
    let report = Check::new().run(&builder.build(magnitude())?, x)?;
    assert!(report.finding.is_none() && report.overflows.is_empty(), "{report:#}");
    Ok(())
}

#[kernel(domain = "ai.onnx", op = "Tanh", since = 1)]
fn wrong_tanh(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().clamp(-1.0, 1.0))
}

#[test]
fn a_wrong_kernel_has_the_error_and_later_nodes_inherit_it() -> Result<()> {
    let report = check(&gelu(), &[wrong_tanh::KERNEL], Reference::Float32)?;
    assert_found(&report, Cause::OwnError, "bent");
    for later in &report.values[1..] {
        assert!(later.own_error < 1e-5 && later.inherited_error > 1e-3, "{report:#}");
    }
    Ok(())
}

#[kernel(domain = "opweave", op = "OnePlusErf", since = 1)]
fn wrong_rewrite(cx: &mut Context, x: Tensor, #[attr] factor: f32) -> Result<Tensor> {
    cx.map((x.expr() / factor).erf() + 1.0)
}

#[test]
fn a_wrong_rewrite_is_named_by_the_last_node_of_its_pattern() -> Result<()> {
    let report = check(&gelu(), &[wrong_rewrite::KERNEL], Reference::Unoptimized)?;
    assert_found(&report, Cause::OwnError, "gate");
    assert!(report.to_string().contains(r#"node "gate" (Add as OnePlusErf) strays"#), "{report}");
    Ok(())
}

#[test]
fn nan_and_infinity_are_named_where_they_arise_but_a_mask_is_no_fault() -> Result<()> {
    let ending = node("Softmax", &["b"], "y");
    for operator in ["Sqrt", "Reciprocal"] {
        let nodes = [node("Neg", &["x"], "a"), node(operator, &["a"], "b"), ending.clone()];
        assert_found(&check(&nodes, &[], Reference::Float32)?, Cause::NotFinite, "b");
    }
    let mask =
        [node("Less", &["x", "one"], "a"), node("Where", &["a", "x", "masked"], "b"), ending];
    let report = check(&mask, &[], Reference::Float32)?;
    assert!(report.finding.is_none() && report.values[1].infinite == 2, "{report:#}");
    Ok(())
}

#[test]
fn a_random_node_is_left_unchecked() -> Result<()> {
    let nodes = [node("RandomNormalLike", &["x"], "noise"), node("Add", &["x", "noise"], "y")];
    let report = check(&nodes, &[], Reference::Float32)?;
    assert!(report.finding.is_none() && report.values[0].unchecked.is_some(), "{report:#}");
    assert_eq!((report.values[1].error, report.outputs[0].error), (0.0, None));
    Ok(())
}
