//! Literals, JSON and standard input.

use std::fs::File;

use opweave::DataType;
use serde_json::json;

use super::output;
use crate::onnx::{add, echo, floats};
use crate::scratch::{Scratch, assert_holds, exits_with, npy};

#[test]
fn a_literal_takes_the_type_and_the_axes_of_its_input() {
    for (dtype, dims, argument, values) in [
        (DataType::Int64, &[][..], "x=16000", json!(16000)),
        (DataType::Uint64, &["1"], "x=18446744073709551615", json!([u64::MAX])),
        (DataType::Bool, &["1"], "x=True", json!([true])),
        (DataType::Float32, &["batch", "2"], "-0.5,1e3", json!([[-0.5, 1000.0]])),
        (DataType::Float32, &["batch", "1"], "x=[1,2]", json!([[1.0], [2.0]])),
        (DataType::Int32, &["a", "b"], "x=[[1],[2]]", json!([[1], [2]])),
        (DataType::String, &["batch"], "x=a=b,c", json!(["a=b,c"])),
        (DataType::String, &["batch"], r#"x=["a.csv","b"]"#, json!(["a.csv", "b"])),
    ] {
        let scratch = Scratch::with_model(echo(dtype, dims));
        assert_eq!(output(&scratch, &format!("-i {argument}"))["values"], values, "{argument}");
    }
}

#[test]
fn a_literal_is_never_changed_nor_taken_for_a_missing_file() {
    for (dtype, argument, cause) in [
        (DataType::Int64, "x=1.5", r#""1.5" is no int64"#),
        (DataType::Uint8, "x=300", "would change 300"),
        (DataType::Bool, "x=2", "would change 2"),
        (DataType::Int64, "x=[[1,2],[3]]", "the arrays differ in length"),
        (DataType::Int64, "x=[1,", "this is not JSON"),
        (DataType::Int64, "x=1.npy", "cannot read 1.npy"),
        (DataType::String, "x=reviews.csv", "cannot read reviews.csv"),
    ] {
        Scratch::with_model(echo(dtype, &["n"]))
            .fails(&format!("run model.onnx -i {argument}"), cause);
    }
}

#[test]
fn json_names_its_inputs_by_keys() {
    let scratch = Scratch::with_model(add());
    for text in [
        r#"{"a": [[1, 2, 3], [0, 0, 0]], "b": [[1, 1, 1], [4, 5, 6]], "id": "spare"}"#,
        r#"[{"a": [1, 2, 3], "b": [1, 1, 1], "spare": 0}, {"b": [4, 5, 6], "a": [0, 0, 0]}]"#,
        "{\"a\": [1, 2, 3], \"b\": [1, 1, 1]}\r\n{\"a\": [0, 0, 0], \"b\": [4, 5, 6]}\r\n",
    ] {
        scratch.write("x.json", text);
        assert_eq!(
            output(&scratch, "-i x.json")["values"],
            json!([[2.0, 3.0, 4.0], [4.0, 5.0, 6.0]])
        );
    }
    scratch.write("x.json", r#"{"c": 1}"#);
    scratch.fails("run model.onnx -i x.json", r#"takes "a", "b", and the file holds "c""#);
}

#[test]
fn standard_input_is_told_by_its_contents() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["batch", "2"]));
    for file in [npy("<f4", "(2,)", floats(&[1.0, 2.0])), " [[1, 2]]".into(), "a,b\n1,2\n".into()] {
        scratch.write("piped", file);
        let mut command = scratch.command("run model.onnx -i -");
        let printed = exits_with(0, command.stdin(File::open(scratch.path("piped")).unwrap()));
        assert_holds(&printed.stdout, "float32[1, 2]  [1.0, 2.0]");
    }
}
