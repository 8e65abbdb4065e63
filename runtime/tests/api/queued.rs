//! Work that is prepared before its run, or finished after it.

use opweave::DataType::Float32;
use opweave::{AdapterKind, Result, RunOptions, Tensor};

use crate::models::{creations, floats, open, open_on_own_device, rows, sum_and_product};
use crate::onnx::{graph, input, model, node};

#[test]
fn runs_that_are_not_waited_for_keep_their_own_inputs() -> Result<()> {
    let session = open(sum_and_product())?;
    let options = RunOptions::new().outputs(["product"]).keep_on_device("product");
    let mut products = Vec::new();
    for turn in 1..=24 {
        let feed = [("x", rows(100 * turn, turn as f32))];
        let outputs = match turn % 5 {
            0 => session.run(feed)?,
            1 | 2 => session.run_with(feed, &options)?,
            _ => pollster::block_on(session.run_async(feed, &options))?,
        };
        products.push(outputs.tensor("product")?.clone());
    }
    drop(session);
    for (product, turn) in products.iter().zip(1..) {
        let row = [1.0, 2.0, 3.0].map(|weight| weight * turn as f32);
        assert_eq!(product.to_host()?.as_slice::<f32>()?, row.repeat(100 * turn));
    }
    Ok(())
}

/// Where memory is shared, a run that is waited for writes a large input where the shaders read it.
#[test]
fn a_large_input_replaces_none_that_an_earlier_run_has_yet_to_read() -> Result<()> {
    const ROWS: usize = 1 << 18;

    let session = open_on_own_device(sum_and_product())?;
    let waited = RunOptions::new().outputs(["product"]);
    let not_waited = waited.clone().keep_on_device("product");
    let (_, report) = session.measure([("x", rows(ROWS, 0.0))], &waited)?;
    if session.device().adapter().kind() == AdapterKind::Software {
        assert!(report.staging_bytes() < 18 * ROWS as u64, "the input is staged beside the output");
    }
    for value in [1.0, 3.0, 5.0] {
        let first = session.run_with([("x", rows(ROWS, value))], &not_waited)?;
        let second = session.run_with([("x", rows(ROWS, -value))], &waited)?;
        for (outputs, value) in [(first, value), (second, -value)] {
            let wanted = [value, 2.0 * value, 3.0 * value].repeat(ROWS);
            assert!(outputs.tensor("product")?.to_host()?.as_slice::<f32>()? == wanted);
        }
    }
    Ok(())
}

#[test]
fn a_run_that_is_not_waited_for_creates_nothing_the_second_time() -> Result<()> {
    let session = open_on_own_device(sum_and_product())?;
    let options = RunOptions::new().outputs(["sum"]).keep_on_device("sum");
    session.run_with([("x", rows(5, 0.0))], &options)?;
    let before = creations(&session);
    for _ in 0..4 {
        session.run_with([("x", rows(5, 1.0))], &options)?;
    }
    session.device().synchronize()?;
    assert_eq!(creations(&session), before);
    Ok(())
}

#[test]
fn dispatches_that_were_encoded_ahead_see_new_sizes_and_values() -> Result<()> {
    const PRODUCTS: usize = 24;
    let names: Vec<_> = (0..=PRODUCTS).map(|number| number.to_string()).collect();
    let nodes: Vec<_> =
        names.windows(2).map(|pair| node("MatMul", &[&pair[0], "w"], &pair[1])).collect();
    let inputs = [input("0", Float32, &["rows", "3"]), input("w", Float32, &["3", "3"])];
    let last = names[PRODUCTS].as_str();
    let session = open(model(graph(&nodes, &inputs, &[last])))?;
    let w = Tensor::from_vec([3, 3], vec![2.0_f32, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, -1.0])?;

    let counts = [5, 5, 5, 6, 7, 8, 5, 300, 5, 300, 5, 300, 2000, 5, 5, 300];
    for (turn, count) in counts.into_iter().enumerate() {
        let value = turn as f32;
        let outputs = session.run([("0", &rows(count, value)), ("w", &w)])?;
        let row = [value * (1 << PRODUCTS) as f32, value, value];
        assert_eq!(floats(&outputs, last), row.repeat(count), "in turn {turn}");
    }
    Ok(())
}
