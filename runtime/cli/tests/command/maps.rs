//! Maps as inputs and outputs.

use opweave::DataType;

use crate::onnx::{floats, graph, input, map, map_input, model, node, tensor};
use crate::scratch::{Scratch, npy};

fn vectorizer() -> Scratch {
    let vectorize = node("DictVectorizer", &["x"], "y").in_domain("ai.onnx.ml");
    let nodes = [vectorize.with_ints("int64_vocabulary", &[7, 1, 4])];
    let inputs = [map_input("x", DataType::Int64, DataType::Float32)];
    Scratch::with_model(model(graph(&nodes, &inputs, &["y"])).importing("ai.onnx.ml", 1))
}

#[test]
fn a_map_is_read_from_json_or_protobuf() {
    let scratch = vectorizer();
    let number = |value| tensor("", DataType::Float32, &[], &floats(&[value]));
    scratch.write("x.json", "\u{feff}{\"4\": 0.5, \"7\": 2}");
    scratch.write("x.pb", map(&[(7, number(2.0)), (4, number(0.5))]));
    for file in ["x.json", "x.pb"] {
        scratch.succeeds(&format!("run model.onnx -i {file} -o out"));
        assert_eq!(scratch.load::<f32>("out/y.npy"), (vec![1, 3], vec![2.0, 0.0, 0.5]));
    }
}

#[test]
fn json_that_is_no_such_map_is_refused() {
    let scratch = vectorizer();
    for (text, cause) in [
        ("[1]", "a map must be a JSON object"),
        (r#"{"a": 1}"#, r#"the key "a" is no integer"#),
        (r#"{"1": "b"}"#, r#""b" is no number"#),
        (r#"{"1": 1e60}"#, "would change"),
    ] {
        scratch.write("x.json", text);
        scratch.fails("run model.onnx -i x.json", cause);
    }
}

#[test]
fn maps_are_written_as_keys_and_values() {
    let zip = node("ZipMap", &["x"], "y").in_domain("ai.onnx.ml");
    let nodes = [zip.with_ints("classlabels_int64s", &[5, 3]), node("Neg", &["x"], "y.keys")];
    let inputs = [input("x", DataType::Float32, &["n", "2"])];
    let zipping = model(graph(&nodes, &inputs, &["y.keys", "y"])).importing("ai.onnx.ml", 1);
    let scratch = Scratch::with_model(zipping);
    scratch.write("x.npy", npy("<f4", "(2, 2)", floats(&[1.0, 2.0, 3.0, 4.0])));
    scratch.succeeds("run model.onnx -i x.npy -o out");
    assert_eq!(scratch.list("out"), ["y.keys-2.npy", "y.keys.npy", "y.values.npy"]);
    assert_eq!(scratch.load::<i64>("out/y.keys.npy").1, [3, 5]);
    assert_eq!(scratch.load::<f32>("out/y.values.npy"), (vec![2, 2], vec![2.0, 1.0, 4.0, 3.0]));
}
