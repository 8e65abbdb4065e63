//! Blocking runs, and their options.

use std::thread;

use opweave::{DataLocation, Device, Result, RunOptions, Tensor};

use crate::models::{assert_invalid, floats, open, rows, sum_and_product};
use crate::onnx::add;

#[test]
fn gives_every_output_in_the_order_of_the_model() -> Result<()> {
    let outputs = open(sum_and_product())?.run([("x", rows(2, 2.0))])?;
    assert!(outputs.iter().map(|(name, _)| name).eq(["sum", "product"]));
    assert_eq!(outputs.tensor("sum")?.shape(), [2, 3]);
    assert_eq!(floats(&outputs, "sum"), [3.0, 4.0, 5.0].repeat(2));
    assert_eq!(floats(&outputs, "product"), [2.0, 4.0, 6.0].repeat(2));
    Ok(())
}

#[test]
fn gives_the_chosen_outputs_in_their_order() -> Result<()> {
    let session = open(sum_and_product())?;
    let run = |names: &[&str]| {
        session.run_with([("x", rows(1, 2.0))], &RunOptions::new().outputs(names.to_vec()))
    };
    assert!(run(&["product", "sum"])?.iter().map(|(name, _)| name).eq(["product", "sum"]));
    let one = run(&["product"])?;
    assert_eq!(floats(&one, "product"), [2.0, 4.0, 6.0]);
    assert_invalid(one.tensor("sum"), r#"its outputs are ["product"]"#);
    assert_invalid(run(&["total"]), r#"no output "total""#);
    Ok(())
}

#[test]
fn an_initializer_is_overridden_for_one_run() -> Result<()> {
    let session = open(sum_and_product())?;
    assert!(session.inputs().iter().map(|input| input.name()).eq(["x"]));
    assert!(session.model().overridable_inputs().iter().map(|input| input.name()).eq(["w"]));
    for value in [10.0_f32, 20.0] {
        let w = Tensor::from_vec([3], vec![value; 3])?;
        let overridden = session.run([("x", rows(1, 1.0)), ("w", w)])?;
        assert_eq!(floats(&overridden, "sum"), [value + 1.0; 3]);
        assert_eq!(floats(&session.run([("x", rows(1, 1.0))])?, "sum"), [2.0, 3.0, 4.0]);
    }
    Ok(())
}

#[test]
fn an_output_on_the_device_feeds_later_runs_and_keeps_its_value() -> Result<()> {
    let session = open(sum_and_product())?;
    let options = RunOptions::new().keep_on_device("sum");
    let mut sums = vec![rows(1, 0.0)];
    for step in 0..4 {
        let outputs = session.run_with([("x", &sums[step])], &options)?;
        assert_eq!(outputs.tensor("sum")?.location(), DataLocation::GpuBuffer);
        assert_eq!(floats(&outputs, "product"), [1.0, 4.0, 9.0].map(|square| square * step as f32));
        sums.push(outputs.tensor("sum")?.clone());
    }
    for (step, sum) in sums.iter().enumerate() {
        assert_eq!(sum.to_host()?.as_slice::<f32>()?, [1.0, 2.0, 3.0].map(|w| w * step as f32));
    }
    let of_another_session = open(add())?.run([("a", &sums[1]), ("b", &sums[2])])?;
    assert_eq!(floats(&of_another_session, "sum"), [3.0, 6.0, 9.0]);
    Ok(())
}

#[test]
fn a_wrong_input_is_named_and_the_session_goes_on() -> Result<()> {
    let session = open(add())?;
    let with_b = |name, b: Tensor| session.run([("a", rows(1, 1.0)), (name, b)]);
    assert_invalid(session.run([("a", rows(1, 1.0))]), r#""b""#);
    assert_invalid(with_b("c", rows(1, 1.0)), r#""c""#);
    assert_invalid(with_b("b", Tensor::from_vec([1, 3], vec![1_i32; 3])?), "int32[1, 3]");
    assert_invalid(with_b("b", Tensor::from_vec([1, 2], vec![1_f32; 2])?), "float32[1, 2]");
    let foreign = rows(1, 1.0).to_device(&Device::builder().open()?)?;
    assert_invalid(with_b("b", foreign), "another device");
    assert_eq!(floats(&with_b("b", rows(1, 2.0))?, "sum"), [3.0; 3]);
    Ok(())
}

#[test]
fn threads_that_share_a_session_get_their_own_answers() -> Result<()> {
    let session = &open(add())?;
    thread::scope(|scope| {
        for count in 1..=4 {
            scope.spawn(move || {
                for value in (0..10).map(|round| (10 * count + round) as f32) {
                    let outputs = session.run([("a", rows(count, value)), ("b", rows(count, 1.0))]);
                    assert_eq!(floats(&outputs.unwrap(), "sum"), vec![value + 1.0; 3 * count]);
                }
            });
        }
    });
    Ok(())
}
