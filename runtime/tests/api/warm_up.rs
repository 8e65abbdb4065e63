//! After a warm-up, no size within its ranges is traced or compiled for.

use std::ops::RangeInclusive;

use opweave::DataType::Float32;
use opweave::{ErrorKind, Result, RunOptions, Session, Tensor};

use crate::models::{assert_invalid, creations, floats, open_on_own_device};
use crate::onnx::{graph, input, model, node};

/// The products of each row of `x` with every other, normalized.
fn attention() -> Result<Session> {
    let nodes = [
        node("Transpose", &["x"], "columns"),
        node("MatMul", &["x", "columns"], "scores"),
        node("Softmax", &["scores"], "y"),
    ];
    open_on_own_device(model(graph(&nodes, &[input("x", Float32, &["rows", "depth"])], &["y"])))
}

fn ones(rows: usize, depth: usize) -> Result<[(&'static str, Tensor); 1]> {
    Ok([("x", Tensor::from_vec([rows, depth], vec![1.0_f32; rows * depth])?)])
}

#[test]
fn no_size_in_the_ranges_compiles_a_shader_or_makes_a_buffer() -> Result<()> {
    let session = attention()?;
    session.warm_up(ones(1, 4)?, [("rows", 1..=70)], &RunOptions::new())?;
    let [pipelines, buffers, _] = creations(&session);
    for rows in 1..=70 {
        let outputs = session.run(ones(rows, 4)?)?;
        let shares = floats(&outputs, "y");
        assert_eq!(shares.len(), rows * rows);
        assert!(shares.iter().all(|share| (share * rows as f32 - 1.0).abs() < 1e-5));
        assert_eq!(creations(&session)[..2], [pipelines, buffers], "at {rows} rows");
    }
    Ok(())
}

#[test]
fn sizes_that_make_no_sense_are_refused_with_the_cause() -> Result<()> {
    let session = attention()?;
    let warm_up = |sizes: &[(&str, RangeInclusive<usize>)]| {
        session.warm_up(ones(1, 4)?, sizes.iter().cloned(), &RunOptions::new())
    };
    assert_invalid(warm_up(&[("row", 1..=2)]), r#"the named sizes are ["rows", "depth"]"#);
    assert_invalid(warm_up(&[("rows", 1..=2), ("rows", 3..=4)]), "given twice");
    assert_invalid(warm_up(&[("rows", RangeInclusive::new(2, 1))]), "has no size");
    let huge = warm_up(&[("rows", 1 << 30..=1 << 30)]).unwrap_err();
    assert_eq!(huge.kind(), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn a_warm_up_can_be_cancelled() -> Result<()> {
    let (session, cancelled) = (attention()?, RunOptions::new().cancel_when(|| true));
    let error = session.warm_up(ones(1, 4)?, [("rows", 1..=70)], &cancelled).unwrap_err();
    assert_eq!((error.kind(), creations(&session)[0]), (ErrorKind::Cancelled, 0));
    Ok(())
}
