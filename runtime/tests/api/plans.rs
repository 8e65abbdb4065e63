//! A kept plan saves work, and is never replayed where it does not hold.

use opweave::DataType::{Float32, Int64};
use opweave::{Result, RunOptions, Tensor};

use crate::models::{creations, floats, open, open_on_own_device, rows, sum_and_product};
use crate::onnx::{graph, input, model, node};

#[test]
fn a_replay_and_a_new_size_in_the_bucket_create_nothing() -> Result<()> {
    let session = open_on_own_device(sum_and_product())?;
    session.run([("x", rows(37, 0.0))])?;
    let before = creations(&session);
    assert!(before.iter().all(|&count| count > 0));
    for count in [37, 37].into_iter().chain(33..=64) {
        let value = count as f32;
        let outputs = session.run([("x", rows(count, value))])?;
        assert_eq!(floats(&outputs, "sum"), [value + 1.0, value + 2.0, value + 3.0].repeat(count));
        assert_eq!(creations(&session), before, "at {count} rows");
    }
    Ok(())
}

#[test]
fn a_new_value_of_an_input_that_the_host_reads_gives_a_new_answer() -> Result<()> {
    let inputs = [input("x", Float32, &["2", "3"]), input("axes", Int64, &["1"])];
    let session = open(model(graph(&[node("ReduceSum", &["x", "axes"], "y")], &inputs, &["y"])))?;
    let x = Tensor::from_vec([2, 3], vec![1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let sums: [&[f32]; 2] = [&[5.0, 7.0, 9.0], &[6.0, 15.0]];
    for is_on_device in [false, true] {
        for axis in [0, 1, 1, 0] {
            let axes = Tensor::from_vec([1], vec![axis as i64])?;
            let axes = if is_on_device { axes.to_device(session.device())? } else { axes };
            assert_eq!(floats(&session.run([("x", &x), ("axes", &axes)])?, "y"), sums[axis]);
        }
    }
    Ok(())
}

#[test]
fn a_shape_that_depends_on_data_follows_it() -> Result<()> {
    let nodes = [node("Relu", &["x"], "positive"), node("NonZero", &["positive"], "y")];
    let session = open(model(graph(&nodes, &[input("x", Float32, &["3"])], &["y"])))?;
    let cases: [([f32; 3], &[i64]); 3] =
        [([1.0, -1.0, 1.0], &[0, 2]), ([-1.0, 1.0, 0.0], &[1]), ([0.0; 3], &[])];
    for (x, positions) in cases {
        let outputs = session.run([("x", Tensor::from_slice([3], &x)?)])?;
        assert_eq!(outputs.tensor("y")?.as_slice::<i64>()?, positions);
    }
    Ok(())
}

#[test]
fn outputs_on_the_device_reuse_the_buffers_of_those_that_are_gone() -> Result<()> {
    let session = open_on_own_device(sum_and_product())?;
    let options = RunOptions::new().outputs(["sum"]).keep_on_device("sum");
    let step = |x: &Tensor| session.run_with([("x", x)], &options)?.tensor("sum").cloned();
    let held = step(&rows(5, 0.0))?;
    let mut x = held.clone();
    for _ in 0..3 {
        x = step(&x)?;
    }
    let before = creations(&session);
    for _ in 0..20 {
        x = step(&x)?;
    }
    assert_eq!(creations(&session), before);
    assert_eq!(x.to_host()?.as_slice::<f32>()?, [24.0, 48.0, 72.0].repeat(5));
    assert_eq!(held.to_host()?.as_slice::<f32>()?, [1.0, 2.0, 3.0].repeat(5));
    Ok(())
}
