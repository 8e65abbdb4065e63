//! Output files, whose names come from the model.

use opweave::DataType;

use crate::onnx::{floats, graph, model, tensor};
use crate::scratch::{Scratch, assert_holds};

/// A model with these outputs, each of which is its own position.
fn with_outputs(names: &[&str]) -> Scratch {
    let weight = |(position, name): (u8, &&str)| {
        tensor(name, DataType::Float32, &[], &floats(&[position.into()]))
    };
    let weights = (0..).zip(names).map(weight);
    Scratch::with_model(model(weights.fold(graph(&[], &[], names), |g, w| g.with_weight(w))))
}

#[test]
fn any_name_gets_a_file_of_its_own_inside_the_folder() {
    let long = "é".repeat(200);
    let names = ["../x", "a/b", "a\\b", "a_b", "..", "line\nbreak", &long, &format!("{long}2")];
    let scratch = with_outputs(&names);
    let report = scratch.json("run model.onnx -o out");

    assert_eq!(scratch.list("."), ["model.onnx", "out"]);
    assert_eq!(scratch.list("out").len(), names.len());
    for (position, name) in names.into_iter().enumerate() {
        let output = &report["outputs"][position];
        assert_eq!(output["name"], name);
        assert_eq!(scratch.load::<f32>(output["file"].as_str().unwrap()).1, [position as f32]);
    }
    assert_eq!(scratch.load::<f32>("out/a_b.npy").1, [3.0]);
}

#[test]
fn no_output_is_written_unless_all_are() {
    let scratch = with_outputs(&["first", "second"]);
    scratch.write("out/second.npy/in the way", "");
    scratch.fails("run model.onnx -o out", "second.npy: it is a folder");
    assert_eq!(scratch.list("out"), ["second.npy"]);
}

#[test]
fn a_type_that_numpy_lacks_is_widened_with_a_notice() {
    let weight = tensor("w", DataType::Int4, &[3], &[0x78, 0x0f]);
    let scratch = Scratch::with_model(model(graph(&[], &[], &["w"]).with_weight(weight)));
    assert_holds(&scratch.succeeds("run model.onnx -o out").stderr, r#"wrote "w" as int8"#);
    assert_eq!(scratch.load::<i8>("out/w.npy").1, [-8, 7, -1]);
}
