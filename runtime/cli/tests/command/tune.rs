//! `opweave tune`

use std::fs;
use std::process::Command;

use opweave::DataType::Float32;
use serde_json::Value;

use crate::onnx::{floats, graph, input, model, node, tensor};
use crate::scratch::{Scratch, assert_holds, exits_with};

/// `y = x × w`, with so little depth that its candidates are few. `w` is full of ones.
fn product() -> Scratch {
    let x = input("x", Float32, &["8", "8"]);
    let w = tensor("w", Float32, &[8, 4], &floats(&[1.0; 32]));
    Scratch::with_model(model(
        graph(&[node("MatMul", &["x", "w"], "y")], &[x], &["y"]).with_weight(w),
    ))
}

fn with_cache(scratch: &Scratch, arguments: &str) -> Command {
    let mut command = scratch.command(arguments);
    command.env("OPWEAVE_CACHE_DIR", "cache").env_remove("OPWEAVE_TUNING");
    command
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&exits_with(0, command.arg("--json")).stdout).unwrap()
}

#[track_caller]
fn assert_runs_right(scratch: &Scratch) {
    let ones = format!("{:?}", [[1; 8]; 8]).replace(' ', "");
    let printed = json(&mut with_cache(scratch, &format!("run model.onnx -i x={ones}")));
    assert_holds(&printed.to_string(), "[8.0,8.0,8.0,8.0");
}

#[test]
fn it_times_a_models_product_and_later_runs_survive_whatever_becomes_of_the_files() {
    let scratch = product();
    let report = json(&mut with_cache(&scratch, "tune model.onnx"));
    let (profile, gain) = (&report["profile"], &report["model"]);
    for figure in ["compute_units", "gflops", "gigabytes_per_second", "dispatch_us"] {
        assert!(profile[figure].as_f64() > Some(0.0), "{report}");
    }
    assert!(gain["shapes"] == 1 && gain["candidates"].as_u64() > Some(1), "{report}");
    assert!(gain["after_ms"].as_f64() <= gain["before_ms"].as_f64(), "{report}");

    let files = scratch.list("cache");
    for kind in ["-profile-", "-fastest-"] {
        assert!(files.iter().any(|name| name.contains(kind)), "{files:?}");
    }
    assert_runs_right(&scratch);
    for path in files.iter().map(|name| scratch.path("cache").join(name)) {
        let intact = fs::read(&path).unwrap();
        fs::write(path, &intact[..intact.len() - 1]).unwrap();
    }
    assert_runs_right(&scratch);
}

#[test]
fn a_folder_that_cannot_be_written_stops_only_tuning() {
    let scratch = product();
    scratch.write("cache", "a file is in the way");
    assert_runs_right(&scratch);
    let refusal = exits_with(1, &mut with_cache(&scratch, "tune")).stderr;
    assert_holds(&refusal, "cannot keep what was measured in");
}

#[test]
fn with_tuning_off_nothing_is_measured_or_written() {
    let scratch = product();
    let off = |arguments, code| {
        exits_with(code, with_cache(&scratch, arguments).env("OPWEAVE_TUNING", "0"))
    };
    off("bench model.onnx --runs 1", 0);
    assert_holds(&off("tune model.onnx", 1).stderr, "tuning is turned off");
    assert_eq!(scratch.list("."), ["model.onnx"]);
}
