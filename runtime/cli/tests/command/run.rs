//! `opweave run`, and the options that every command takes.

use serde_json::json;

use crate::onnx::{add, floats, relu};
use crate::scratch::{Scratch, assert_holds, exits_with, npy};

fn relu_with_input() -> Scratch {
    let scratch = Scratch::with_model(relu());
    scratch.write("x.npy", npy("<f4", "(1, 3)", floats(&[1.5, -2.0, 3.0])));
    scratch
}

#[test]
fn writes_a_file_for_each_output() {
    let scratch = relu_with_input();
    let report = scratch.json("run model.onnx --input x=x.npy --output-dir out");
    assert_eq!(scratch.list("out"), ["y.npy"]);
    assert_eq!(scratch.load::<f32>("out/y.npy"), (vec![1, 3], vec![1.5, 0.0, 3.0]));
    let file = std::path::Path::new("out").join("y.npy");
    let output = json!({"name": "y", "dtype": "float32", "shape": [1, 3], "file": file});
    assert_eq!(report, json!({"outputs": [output]}));
}

#[test]
fn prints_the_first_elements_without_a_folder() {
    let printed = relu_with_input().succeeds("run model.onnx -i x.npy");
    assert_eq!(printed.stdout, "y  float32[1, 3]  [1.5, 0.0, 3.0]\n");
}

#[test]
fn names_what_is_wrong_with_an_input() {
    let scratch = Scratch::with_model(add());
    scratch.write("good.npy", npy("<f4", "(1, 3)", [0; 12]));
    scratch.write("bytes.npy", npy("|u1", "(1, 3)", [0; 3]));
    scratch.write("deep.npy", npy("<f4", "(1, 1, 3)", [0; 12]));
    scratch.write("wide.npy", npy("<f4", "(1, 4)", [0; 16]));
    for (argument, cause) in [
        ("", r#"missing input "b" (float32[rows, 3])"#),
        (" -i c=good.npy", r#"no input "c"; its inputs are ["a", "b"]"#),
        (" -i good.npy", "write NAME=good.npy"),
        (" -i a=good.npy", r#"input "a" is given twice"#),
        (" -i b=absent.npy", "cannot read absent.npy"),
        (" -i b=bytes.npy", "wrong type: expected float32[rows, 3], got uint8[1, 3]"),
        (" -i b=deep.npy", "wrong rank: expected float32[rows, 3], got float32[1, 1, 3]"),
        (" -i b=wide.npy", "wrong shape: expected float32[rows, 3], got float32[1, 4]"),
    ] {
        scratch.fails(&format!("run model.onnx -o out -i a=good.npy{argument}"), cause);
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn a_mistyped_command_line_exits_with_1() {
    let scratch = relu_with_input();
    scratch.fails("run model.onnx --inptu x.npy", "--input");
    assert_holds(&scratch.succeeds("--version").stdout, env!("CARGO_PKG_VERSION"));
}

#[test]
fn verbose_logging_prints_a_line_for_each_dispatch() {
    let scratch = relu_with_input();
    let mut command = scratch.command("bench model.onnx -i x.npy --warmup 0 --runs 2");
    let log = exits_with(0, command.env("OPWEAVE_LOG", "verbose")).stderr;
    let dispatches: Vec<_> = log.lines().filter(|line| line.contains("workgroup")).collect();
    assert_eq!(dispatches.len(), 3, "{log}");
    for part in [r#"["y"]"#, "float32[3]", "strides [1]"] {
        assert_holds(dispatches[0], part);
    }
}

#[test]
fn the_option_picks_a_device_before_the_variable_does() {
    let scratch = relu_with_input();
    let name = scratch.json("devices")["devices"][0]["name"].as_str().unwrap().to_owned();
    assert_holds(&scratch.succeeds("devices").stdout, &name);

    let mut command = scratch.command("bench model.onnx --runs 1");
    let refusal = exits_with(1, command.env("OPWEAVE_DEVICE", "no such GPU")).stderr;
    assert_holds(&refusal, r#"no adapter matches "no such GPU""#);
    assert_holds(&refusal, &name);
    assert_holds(&exits_with(0, command.args(["--device", "0"])).stdout, &name);
}

#[test]
fn only_inspect_works_without_an_adapter() {
    let scratch = relu_with_input();
    let without_adapter = |code, arguments| {
        // The one backend that is never there natively.
        exits_with(code, scratch.command(arguments).env("WGPU_BACKEND", "webgpu"))
    };
    without_adapter(0, "inspect model.onnx");
    for arguments in ["devices", "run model.onnx -i x.npy"] {
        assert_holds(
            &without_adapter(1, arguments).stderr,
            "no GPU adapter was found; opweave looked",
        );
    }
}

#[test]
fn hardware_can_be_required() {
    let scratch = relu_with_input();
    let is_software = scratch.json("devices")["devices"][0]["kind"] == "software";
    let mut by_option = scratch.command("run model.onnx -i x.npy --require-hardware");
    let mut by_variable = scratch.command("run model.onnx -i x.npy");
    for command in [&mut by_option, by_variable.env("OPWEAVE_REQUIRE_HARDWARE", "1")] {
        let printed = exits_with(is_software.into(), command.env_remove("OPWEAVE_DEVICE"));
        assert_eq!(printed.stderr.contains("hardware is required"), is_software);
    }
}
