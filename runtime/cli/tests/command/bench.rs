//! `opweave bench`

use opweave::DataType;
use serde_json::{Value, json};

use crate::onnx::{Message, add, echo, floats, from_x_to_y, graph, input, model, node, tensor};
use crate::scratch::{Scratch, assert_holds, exits_with, npy};

fn shapes(report: &Value) -> Value {
    report["inputs"].as_array().unwrap().iter().map(|input| input["shape"].clone()).collect()
}

#[test]
fn times_as_many_runs_as_asked_for() {
    let report = Scratch::with_model(add()).json("bench model.onnx --runs 7");
    assert_eq!(report["runs"], 7);
    assert_eq!(shapes(&report), json!([[1, 3], [1, 3]]));
    let times = ["min_ms", "median_ms", "p90_ms", "max_ms"].map(|key| report[key].as_f64());
    assert!(times[0] > Some(0.0) && times.is_sorted(), "{report}");
}

#[test]
fn a_named_dimension_follows_the_inputs_that_are_given() {
    let scratch = Scratch::with_model(add());
    scratch.write("b.npy", npy("<f4", "(2, 3)", [0; 24]));
    let shapes = |given| shapes(&scratch.json(&format!("bench model.onnx --runs 1 {given}")));
    assert_eq!(shapes("--shape a=5x3"), json!([[5, 3], [5, 3]]));
    assert_eq!(shapes("--input b=b.npy"), json!([[2, 3], [2, 3]]));
}

/// A model that only declares inputs of float32, each as `name: dim dim`.
fn declaring(inputs: &[&str]) -> Scratch {
    let parts = inputs.iter().map(|text| text.split_once(": ").unwrap());
    let declare = |(name, dims): (&str, &str)| {
        input(name, DataType::Float32, &Vec::from_iter(dims.split(' ')))
    };
    let first = parts.clone().next().unwrap().0;
    Scratch::with_model(model(graph(&[], &Vec::from_iter(parts.map(declare)), &[first])))
}

#[test]
fn a_free_size_gets_a_usual_value_for_its_role() {
    let decoder =
        ["ids: batch sequence", "past.key: batch 2 past_length 4", "mask: batch total_length"];
    for (inputs, options, expected) in [
        (&["x: batch_size num_channels height width"][..], "", json!([[1, 3, 224, 224]])),
        (&["x: batch 3 height width"], " -s height=64 -s batch=2", json!([[2, 3, 64, 224]])),
        (&["x: s0 3 s1 s2"], " -s s1=8 -s width=16", json!([[1, 3, 8, 16]])),
        (&["x: unk__0 unk__1 unk__2 3"], "", json!([[1, 224, 224, 3]])),
        (&["input_values: batch_size sequence_length"], "", json!([[1, 16000]])),
        (&["ids: a b", "mask: c1 d"], "", json!([[1, 128], [1, 128]])),
        (&["ids: a b", "mask: c1 d"], " -s ids=2x9", json!([[2, 9], [2, 9]])),
        (&decoder, "", json!([[1, 1], [1, 2, 127, 4], [1, 128]])),
        (&decoder, " -s sequence=5 -s past=0", json!([[1, 5], [1, 2, 0, 4], [1, 5]])),
    ] {
        let report = declaring(inputs).json(&format!("bench model.onnx --runs 1{options}"));
        assert_eq!(shapes(&report), expected, "{inputs:?}{options}");
    }
}

#[test]
fn an_input_that_states_a_length_gets_that_of_the_sequence() {
    let inputs = [
        input("input", DataType::Int64, &["batch", "phonemes"]),
        input("input_lengths", DataType::Int64, &["batch"]),
    ];
    let scratch = Scratch::with_model(model(graph(&[], &inputs, &["input"])));
    let report = scratch.json("bench model.onnx --runs 1 -s phonemes=40");
    assert_eq!(report["made_up"][1]["values"], "all 40");
}

#[test]
fn a_size_that_is_set_must_exist_and_agree() {
    let scratch = Scratch::with_model(add());
    scratch.fails("bench model.onnx -s hieght=2", r#"its free sizes ["rows"]"#);
    scratch.fails("bench model.onnx -i a=1,2,3 -s rows=2", r#"rows is 1 in input "a", not 2"#);
}

#[test]
fn what_is_made_up_is_shown_also_with_a_failure() {
    let printed = Scratch::with_model(add()).succeeds("bench model.onnx --runs 1 -i a=1,2,3");
    assert_holds(&printed.stdout, "a: float32[1, 3]\n");
    assert_holds(&printed.stdout, "b: float32[1, 3], made up: random from 0 to 1\n");

    let inputs = [input("x", DataType::Float32, &["3"]), input("to", DataType::Int64, &["2"])];
    let scratch =
        Scratch::with_model(model(graph(&[node("Reshape", &["x", "to"], "y")], &inputs, &["y"])));
    for command in ["bench model.onnx", "inspect model.onnx --plan"] {
        scratch.fails(command, "to: int64[2], all 1\nGive real ones with --input");
    }
    scratch.succeeds("bench model.onnx --runs 1 -i to=3,1");
}

#[test]
fn makes_up_inputs_of_any_type() {
    for dtype in [DataType::Int64, DataType::Bool, DataType::Float16, DataType::String] {
        let report = Scratch::with_model(echo(dtype, &["2"])).json("bench model.onnx --runs 1");
        assert_eq!(report["inputs"], json!([{"name": "x", "dtype": dtype.as_str(), "shape": [2]}]));
    }
}

#[test]
fn refuses_a_shape_that_cannot_be() {
    let scratch = Scratch::with_model(add());
    scratch.fails("bench model.onnx -s a=2by3", r#""2by3" is not a shape such as 1x128"#);
    scratch.fails("bench model.onnx -s a=2x4", "expected float32[rows, 3], got float32[2, 4]");
    scratch.fails("bench model.onnx -s a=99999999999x3", "too large");
}

/// `y = Softmax(x w)`, of `x: float32[64, 32]` and `w: float32[32, 16]`.
fn classifier() -> Message {
    let nodes = [node("MatMul", &["x", "w"], "scores"), node("Softmax", &["scores"], "y")];
    let weight = tensor("w", DataType::Float32, &[32, 16], &floats(&[0.5; 32 * 16]));
    model(
        graph(&nodes, &[input("x", DataType::Float32, &["64", "32"])], &["y"]).with_weight(weight),
    )
}

#[test]
fn accounts_for_the_memory() {
    let scratch = Scratch::with_model(classifier());
    let report = scratch.json("bench model.onnx --runs 1");
    let bytes = |part: &str| report["memory"][format!("{part}_bytes")].as_u64().unwrap();
    let (x, y) = (4 * 64 * 32, 4 * 64 * 16);
    assert_eq!((bytes("weights"), bytes("live")), (4 * 32 * 16, x + y));
    assert!(bytes("pool") >= x + y && bytes("staging") >= x + y, "{report}");
    assert_eq!(report["gpu_memory_bytes"], bytes("weights") + bytes("pool") + bytes("staging"));
    assert!(bytes("host") > 1 << 20);
    let printed = exits_with(0, &mut scratch.command("bench model.onnx --runs 1"));
    assert_holds(&printed.stdout, "for at most 12.00 KiB alive");
}

/// Large results with small ones between them, as in the layers of a transformer.
#[test]
fn the_pool_stays_near_the_live_activations() {
    let widths = [16, 256, 16, 16, 256, 16, 16, 256, 16];
    let name = |layer: usize| format!("x{layer}");
    let layers = 1..widths.len();
    let product = |layer| node("MatMul", &[&name(layer - 1), &format!("w{layer}")], &name(layer));
    let weight = |layer: usize| {
        let (rows, columns) = (widths[layer - 1], widths[layer]);
        let zeros = vec![0; 4 * (rows * columns) as usize];
        tensor(&format!("w{layer}"), DataType::Float32, &[rows, columns], &zeros)
    };
    let nodes: Vec<_> = layers.clone().map(product).collect();
    let network = graph(&nodes, &[input("x0", DataType::Float32, &["2048", "16"])], &["x8"]);
    let scratch =
        Scratch::with_model(model(layers.map(weight).fold(network, Message::with_weight)));
    let memory = &scratch.json("bench model.onnx --runs 1 --warmup 0")["memory"];
    let [pool, live] = ["pool_bytes", "live_bytes"].map(|key| memory[key].as_f64().unwrap());
    assert!(pool <= 1.5 * live, "{memory}");
}

fn column(rows: &Value, key: &str) -> Vec<f64> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_f64().unwrap()).collect()
}

#[test]
fn a_profile_accounts_for_the_steps_and_the_phases() {
    let report = Scratch::with_model(classifier()).json("bench model.onnx --runs 1 --profile");
    let Value::Object(profile) = &report["profile"] else { panic!("no profile in {report}") };
    let total = |key: &str| profile["total"][key].as_f64().unwrap();
    assert_eq!(total("operations"), 2.0 * 64.0 * 32.0 * 16.0);
    assert!(column(&profile["steps"], "gpu_ms").iter().all(|&time| time > 0.0), "{report}");
    let is_near = |a: f64, b: f64| (a - b).abs() <= 1e-9 * b;
    assert!(is_near(total("flop_per_second"), 1e3 * total("operations") / total("gpu_ms")));
    for rows in ["steps", "templates"] {
        for key in ["gpu_ms", "operations", "bytes"] {
            assert!(is_near(column(&profile[rows], key).iter().sum(), total(key)), "{rows} {key}");
        }
    }

    let [first, later] = ["first_run_ms", "later_run_ms"].map(|key| column(&profile["host"], key));
    assert_eq!(profile["host"][0]["phase"], "plan");
    assert!(first.iter().all(|&time| time > 0.0), "{report}");
    assert_eq!(later[0], 0.0, "a later run replays its plan");
    let (whole, phases) = later.split_last().unwrap();
    assert!(phases.iter().sum::<f64>() <= *whole, "{report}");
}

#[test]
fn a_profile_has_tables_and_keeps_the_log() {
    let scratch = Scratch::with_model(classifier());
    let mut command = scratch.command("bench model.onnx --runs 1 --profile");
    let printed = exits_with(0, command.env("OPWEAVE_LOG", "info"));
    for part in ["GFLOP/s", "total", "readback", "median"] {
        assert_holds(&printed.stdout, part);
    }
    assert_holds(&printed.stderr, "planned");
}

#[test]
fn a_model_without_steps_has_an_empty_profile() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["2"]));
    let report = scratch.json("bench model.onnx --runs 1 --profile");
    assert_eq!(report["profile"]["steps"], json!([]));
    assert_eq!(report["profile"]["total"]["bytes_per_second"], 0.0);
}

#[test]
fn a_trace_has_a_track_for_the_host_and_one_for_the_gpu() {
    let scratch = Scratch::with_model(classifier());
    let report = scratch.json("bench model.onnx --runs 1 --trace trace.json");
    assert_eq!(report.get("profile"), None);
    let trace = std::fs::read(scratch.path("trace.json")).unwrap();
    let trace: Value = serde_json::from_slice(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let track = |name: &str| -> Vec<Value> {
        let id = &events.iter().find(|event| event["args"]["name"] == name).unwrap()["tid"];
        events.iter().filter(|event| event["ph"] == "X" && event["tid"] == *id).cloned().collect()
    };
    for phase in ["first run", "later run", "plan", "upload", "encode", "wait", "readback"] {
        assert!(track("host").iter().any(|event| event["name"] == phase), "no {phase} in {trace}");
    }
    let starts = column(&track("GPU").into(), "ts");
    assert!(starts.len() >= 2 && starts.is_sorted(), "{trace}");

    scratch.fails("bench model.onnx --runs 1 --trace absent/t.json", "cannot write absent/t.json");
}

#[test]
fn a_profile_names_the_nodes_that_wait_for_the_gpu() {
    let nodes = [node("Relu", &["x"], "a"), node("NonZero", &["a"], "y").named("find")];
    let scratch = Scratch::with_model(from_x_to_y(&nodes));
    let command = "bench model.onnx --runs 1 --profile";
    assert_eq!(scratch.json(command)["profile"]["waits"][0]["node"], "find");
    assert_holds(&scratch.succeeds(command).stdout, "node that waits for the GPU");
}
