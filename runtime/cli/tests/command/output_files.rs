//! Output files, whose names come from the model.

use opweave::DataType;

use crate::onnx::{floats, graph, input, model, node, optional_input, tensor};
use crate::scratch::{Scratch, assert_holds, npy};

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

/// Splits `x` into the sequence `y`, and gives it whole as `other`.
fn splitting(other: &str) -> Scratch {
    let nodes = [node("SplitToSequence", &["x"], "y"), node("Identity", &["x"], other)];
    let x = input("x", DataType::Float32, &["n"]);
    Scratch::with_model(model(graph(&nodes, &[x], &[other, "y"])))
}

fn write_zeros(scratch: &Scratch, length: usize) {
    scratch.write("x.npy", npy("<f4", &format!("({length},)"), vec![0; 4 * length]));
}

const RUN: &str = "run model.onnx -i x.npy -o out";

#[test]
fn a_shorter_sequence_leaves_nothing_of_a_longer_one() {
    let scratch = splitting("z");
    scratch.write("out/y.2024.npy", "the user's own");
    scratch.write("out/z.0.npy", "the user's own");
    write_zeros(&scratch, 3);
    scratch.succeeds(RUN);
    scratch.fails("run model.onnx -i out/y.2.npy -o out", "will not replace");

    write_zeros(&scratch, 1);
    assert_holds(&scratch.succeeds(RUN).stderr, "y.1.npy and 1 more, of an earlier run");
    assert_eq!(scratch.list("out"), ["y.0.npy", "y.2024.npy", "z.0.npy", "z.npy"]);
}

#[test]
fn an_empty_optional_leaves_no_earlier_content() {
    let x = optional_input("x", DataType::Float32, &["n"]);
    let scratch = Scratch::with_model(model(graph(&[], &[x], &["x"])));
    write_zeros(&scratch, 1);
    scratch.succeeds(RUN);
    assert_eq!(scratch.list("out"), ["x.npy"]);
    scratch.succeeds("run model.onnx -o out");
    assert!(scratch.list("out").is_empty());
}

#[test]
fn a_tensor_never_passes_for_an_item_of_a_sequence() {
    let scratch = splitting("y.1");
    write_zeros(&scratch, 1);
    scratch.succeeds(RUN);
    assert_eq!(scratch.list("out"), ["y.0.npy", "y.1-2.npy"]);
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_all_files_or_none() {
    use std::process::{Command, Stdio};

    const LENGTH: usize = 1000;
    for signal in ["INT", "TERM"] {
        let scratch = splitting("z");
        write_zeros(&scratch, LENGTH);
        let mut child = scratch.command(RUN).stdout(Stdio::null()).spawn().unwrap();
        while !scratch.path("out").exists() || scratch.list("out").is_empty() {
            assert!(child.try_wait().unwrap().is_none(), "the command wrote nothing");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        child.wait().unwrap();
        let left = scratch.list("out");
        assert!([0, LENGTH + 1].contains(&left.len()), "{left:?}");
    }
}
