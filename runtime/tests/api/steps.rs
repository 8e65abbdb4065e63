//! What `explain` and `profile` report, and so which nodes share a dispatch.

use opweave::DataType::{Float32, Int64};
use opweave::{Model, Result, Session, Tensor};

use crate::models::{floats, open};
use crate::onnx::{self, Message, graph, input, model, node, tensor};

const CHANNELS: usize = 8;
const PIXELS: usize = 36;

/// `Relu(Conv(x) + bias + x)`, where the convolution sums the channels and the bias is -10.
fn residual_block() -> Message {
    let nodes = [
        node("Conv", &["x", "w", "bias"], "features").named("conv"),
        node("Add", &["features", "x"], "joined").named("residual"),
        node("Relu", &["joined"], "y").named("relu"),
    ];
    let w = tensor("w", Float32, &[8, 8, 1, 1], &onnx::floats(&[1.0; CHANNELS * CHANNELS]));
    let bias = tensor("bias", Float32, &[8], &onnx::floats(&[-10.0; CHANNELS]));
    let x = input("x", Float32, &["1", "8", "6", "6"]);
    model(graph(&nodes, &[x], &["y"]).with_weight(w).with_weight(bias))
}

/// Each channel counts its pixels from 0.
fn image() -> [(&'static str, Tensor); 1] {
    let values = (0..CHANNELS * PIXELS).map(|at| (at % PIXELS) as f32).collect();
    [("x", Tensor::from_vec([1, CHANNELS, 6, 6], values).unwrap())]
}

fn unfused(model: Message) -> Result<Session> {
    Session::builder().optimize(false).build(Model::from_bytes(model.0)?)
}

#[test]
fn a_convolution_takes_in_its_bias_residual_and_activation() -> Result<()> {
    let (fused, unfused) = (open(residual_block())?, unfused(residual_block())?);
    let steps = fused.explain(image())?;
    let [to_channels_last, block, to_channels_first] = &steps[..] else { panic!("{steps:#?}") };
    assert_eq!(block.nodes(), ["conv", "residual", "relu"]);
    assert_eq!(to_channels_last.nodes(), ["conv"]);
    assert!(to_channels_first.nodes().is_empty());
    assert!(unfused.explain(image())?.iter().all(|step| step.nodes().len() <= 1));

    let channel: Vec<_> = (0..PIXELS).map(|x| (9.0 * x as f32 - 10.0).max(0.0)).collect();
    for session in [fused, unfused] {
        assert_eq!(floats(&session.run(image())?, "y"), channel.repeat(CHANNELS));
    }
    Ok(())
}

#[test]
fn views_cost_no_dispatch() -> Result<()> {
    let nodes = [
        node("Reshape", &["x", "shape"], "matrix"),
        node("Transpose", &["matrix"], "turned"),
        node("Slice", &["turned", "one", "three"], "lower"),
        node("Unsqueeze", &["lower", "one"], "deep"),
        node("ReduceSum", &["deep", "last"], "y"),
    ];
    let integers = |name, values: &[i64]| {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        tensor(name, Int64, &[values.len() as i64], &bytes)
    };
    let views = graph(&nodes, &[input("x", Float32, &["6"])], &["y"])
        .with_weight(integers("shape", &[2, 3]))
        .with_weight(integers("last", &[-1]))
        .with_weight(integers("one", &[1]))
        .with_weight(integers("three", &[3]));
    let session = open(model(views))?;
    let x = Tensor::from_vec([6], vec![1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    assert_eq!(session.explain([("x", &x)])?.len(), 1);
    assert_eq!(floats(&session.run([("x", &x)])?, "y"), [2.0 + 5.0, 3.0 + 6.0]);
    Ok(())
}

#[test]
fn a_profile_times_the_steps_that_explain_lists() -> Result<()> {
    let session = unfused(residual_block())?;
    let (listed, timed) = (session.explain(image())?, session.profile(image())?);
    assert!(listed.iter().map(ToString::to_string).eq(timed.iter().map(ToString::to_string)));
    assert!(listed.iter().all(|step| step.gpu_time().is_none()));

    let times: Vec<_> = timed.iter().map(|step| step.gpu_time().unwrap()).collect();
    assert!(times.is_sorted_by_key(|time| time.start), "{times:?}");
    assert!(times[0].start < times[times.len() - 1].end, "{times:?}");
    let operations: u64 = timed.iter().map(|step| step.operations()).sum();
    assert_eq!(operations as usize, 2 * PIXELS * CHANNELS * CHANNELS);
    let relu = timed.iter().find(|step| step.nodes() == ["relu"]).unwrap();
    assert_eq!(relu.bytes() as usize, 2 * size_of::<f32>() * CHANNELS * PIXELS);
    Ok(())
}
