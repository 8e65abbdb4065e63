//! Inputs and outputs are found by name, however many there are and in whatever order.

use opweave::DataType::Float32;
use opweave::{Result, RunOptions, Tensor};

use crate::models::{floats, open};
use crate::onnx::{graph, input, model};

#[test]
fn thousands_in_reverse_order() -> Result<()> {
    let names: Vec<_> = (0..2000).map(|position| format!("x{position}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let inputs: Vec<_> = names.iter().map(|name| input(name, Float32, &[])).collect();
    let session = open(model(graph(&[], &inputs, &names)))?;

    let number = |position: usize| Tensor::from_slice([], &[position as f32]).unwrap();
    let feed = names.iter().enumerate().map(|(position, name)| (name, number(position)));
    let wanted = || names.iter().copied().step_by(2).rev();
    let outputs = session.run_with(feed.rev(), &RunOptions::new().outputs(wanted()))?;
    assert!(outputs.iter().map(|(name, _)| name).eq(wanted()));
    for (position, name) in names.iter().enumerate() {
        match position % 2 {
            0 => assert_eq!(floats(&outputs, name), [position as f32]),
            _ => assert!(outputs.get(name).is_none()),
        }
    }
    Ok(())
}

#[test]
fn an_output_may_be_listed_twice() -> Result<()> {
    let session = open(model(graph(&[], &[input("x", Float32, &[])], &["x", "x"])))?;
    let outputs = session.run([("x", Tensor::from_slice([], &[3_f32])?)])?;
    assert_eq!((outputs.len(), floats(&outputs, "x")), (2, vec![3.0]));
    assert!(outputs.into_iter().all(|(name, _)| name == "x"));
    Ok(())
}
