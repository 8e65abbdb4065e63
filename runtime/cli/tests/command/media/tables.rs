//! CSV and TSV as people save them.

use opweave::DataType;
use serde_json::{Value, json};

use super::output;
use crate::onnx::{echo, graph, input, model, node};
use crate::scratch::{Scratch, assert_holds};

fn matrix() -> Scratch {
    Scratch::with_model(echo(DataType::Float32, &["rows", "2"]))
}

/// As skl2onnx exports a pipeline on a data frame.
fn by_column() -> Scratch {
    let inputs = [
        input("floor_area", DataType::Float32, &["rows", "1"]),
        input("city", DataType::String, &["rows", "1"]),
        input("rooms", DataType::Int64, &["rows"]),
    ];
    Scratch::with_model(model(graph(&[], &inputs, &["floor_area", "city", "rooms"])))
}

#[test]
fn every_spelling_gives_the_clean_files_matrix() {
    let scratch = matrix();
    let utf16 = "\u{feff}a\tb\r\n1.5\t-2\r\n3\t4".encode_utf16().flat_map(u16::to_le_bytes);
    let texts = [
        "BMI,PK\n1.5,-2\n3,4\n",
        "1.5,-2\n3,4",
        "\u{feff}1.5,-2\r\n3,4\r\n",
        "\n\"a\",\"b,c\"\r\"1.5\", \"-2\"\r\r,\r  \r 3 ,4e0\r",
        "sep=;\na;b;\n1.5;-2;\n3;4;\n",
        "1,5;-2\n3;4,0\n",
        "a|b\n1.5|-2\n3|4\n",
        ",a,b\n0,1.5,-2\n1,3,4\n",
        ",0,1\n0,1.5,-2\n1,3,4\n",
    ];
    for file in texts.map(Vec::from).into_iter().chain([utf16.collect()]) {
        scratch.write("x.csv", &file);
        let text = String::from_utf8_lossy(&file);
        assert_eq!(
            output(&scratch, "-i x.csv")["values"],
            json!([[1.5, -2.0], [3.0, 4.0]]),
            "{text}"
        );
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named_with_its_line() {
    let scratch = matrix();
    for (text, cause) in [
        (&b"Report\n\na,b\n1,2\n"[..], "line 3 has 2 cells, but line 1 has 1"),
        (b"a,b\r\n\r\n1,2\r\n3,x\r\n", r#"line 4, column "b": "x" is no number"#),
        (b"1,oops\n3,4\n", r#"line 1 holds both the word "oops" and the number 1"#),
        (b"Report,\na,b\n1,2\n", "neither line 1 nor line 2 holds a number"),
        (b"0,1\n3,4\n", "like a header of pandas"),
        (b"a;b\n1,234;2\n", r#"the comma in "1,234" is ambiguous"#),
        (b"a;b\n1,5;2.5\n", r#"the comma in "1,5" is ambiguous"#),
        (b"a,b\n1,2\n3,4\nTotal,6\n", "line 4 is a row of totals"),
        (b"a,b\n1,\"2\n3,4\n", "line 2 opens a quote"),
        (b"a,b\n1,1e999\n", "is no number"),
        (b"a,b\n1,1e39\n", "would change"),
        (b"a,b,price\n1,2,3\n", r#""a", "b", "price"; pick 2 with --columns"#),
        (b"a,b\n", "no rows below it"),
        (b"a,b\n1,caf\xe9\n", "line 2 is not text in UTF-8"),
    ] {
        scratch.write("x.csv", text);
        scratch.fails("run model.onnx -i x.csv", cause);
    }
}

#[test]
fn options_settle_what_is_ambiguous() {
    let scratch = matrix();
    for (text, options, values) in [
        ("0,1\n3,4\n", "--header", json!([[3.0, 4.0]])),
        ("0,1\n3,4\n", "--no-header", json!([[0.0, 1.0], [3.0, 4.0]])),
        ("1,250;1.000\n", "--decimal-comma", json!([[1.25, 1000.0]])),
        ("id,a,b\nx,1,2\n", "--columns b,a", json!([[2.0, 1.0]])),
        ("x,1,2\ny,3,4\n", "--columns x=3,2", json!([[2.0, 1.0], [4.0, 3.0]])),
    ] {
        scratch.write("x.csv", text);
        assert_eq!(output(&scratch, &format!("-i x.csv {options}"))["values"], values, "{text}");
    }
}

#[test]
fn missing_values_are_nan_and_counted() {
    let scratch = matrix();
    scratch.write("x.csv", "a,b\n1,\nNA,True\n");
    let printed = scratch.succeeds("run model.onnx -i x.csv");
    assert_holds(&printed.stdout, "[1.0, NaN, NaN, 1.0]");
    let line = r#"read 2 rows of x.csv, below its header: gave columns "a", "b" to "x"; took 2"#;
    assert_holds(&printed.stderr, line);
}

#[test]
fn each_input_gets_the_column_of_its_name() {
    let scratch = by_column();
    for text in [
        "Rooms,price,Floor area,city\n3,9,71.5,\"Köln, Süd\"\n2.0,8,40,NA\n",
        "71.5;Köln, Süd;3\n40;NA;2\n",
    ] {
        scratch.write("x.csv", text);
        let report = scratch.json("run model.onnx -i x.csv");
        let outputs = report["outputs"].as_array().unwrap();
        let values: Value = outputs.iter().map(|output| output["values"].clone()).collect();
        assert_eq!(values, json!([[[71.5], [40.0]], [["Köln, Süd"], ["NA"]], [3, 2]]));
    }
    for (text, cause) in [
        ("floor_area,city\n1,a\n", r#"hold no input "rooms""#),
        ("floor_area,city,rooms,rooms\n1,a,2,3\n", "may mean each of the columns"),
        ("floor_area,city,rooms\n1,a,2.5\n", r#"line 2, column "rooms": "2.5" is no int64"#),
        ("floor_area,city,rooms\n1,a,\n1,a,2\n", "the value is missing"),
    ] {
        scratch.write("x.csv", text);
        scratch.fails("run model.onnx -i x.csv", cause);
    }
}

#[test]
fn a_table_of_text_needs_to_say_whether_it_has_a_header() {
    let scratch = Scratch::with_model(echo(DataType::String, &["rows"]));
    scratch.write("x.csv", "review\ngood\n");
    scratch.fails("run model.onnx -i x.csv", "give --header or --no-header");
    assert_eq!(output(&scratch, "-i x.csv --columns review")["values"], json!(["good"]));
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let scratch = Scratch::with_model(echo(DataType::String, &["rows"]));
    for text in ["x\tid\n\"open\t1\nshut\t2\n5\" disk\t3\n", "id\tx\n1\t\"Hi\" she said\n"] {
        scratch.write("x.tsv", text);
        scratch.fails("run model.onnx -i x.tsv --columns x", "line 2 opens a quote");
    }
    scratch.write("x.csv", "id,x\n\"\",\"two\nlines \" \n\"é\"\"\" ,\"\"\"Hi\"\"\"\n3,5\" disk");
    let values = json!(["two\nlines", "\"Hi\"", "5\" disk"]);
    assert_eq!(output(&scratch, "-i x.csv --columns x")["values"], values);
}

#[test]
fn a_row_may_be_an_image_and_a_table_a_series() {
    for (dims, shape) in [(&["n", "2", "2"], [3, 2, 2]), (&["n", "steps", "4"], [1, 3, 4])] {
        let scratch = Scratch::with_model(echo(DataType::Float32, dims));
        scratch.write("x.csv", "1,2,3,4\n".repeat(3));
        assert_eq!(output(&scratch, "-i x.csv")["shape"], json!(shape));
    }
}

#[test]
fn a_model_that_takes_one_row_gets_each_in_turn() {
    for dims in [&["1", "2"][..], &["2"]] {
        let inputs = [input("x", DataType::Float32, dims), input("by", DataType::Float32, &[])];
        let product = node("Mul", &["x", "by"], "y");
        let scratch = Scratch::with_model(model(graph(&[product], &inputs, &["y"])));
        scratch.write("x.csv", "a,b\n1,2\n3,4\n5,6\n");
        let printed = scratch.succeeds("run model.onnx -i x.csv -i by=10 --csv");
        assert_eq!(printed.stdout, "y.0,y.1\n10.0,20.0\n30.0,40.0\n50.0,60.0\n");
    }
}

#[test]
fn each_row_of_the_answer_stays_beside_its_input() {
    for rows in ["rows", "1"] {
        let scratch = Scratch::with_model(echo(DataType::Float32, &[rows, "2"]));
        scratch
            .write("x.csv", "\r\na,b,note\r\n1,2,\"two\nlines\"\r\n3,4,\r\n\r\n,,\r\n5,6,\r\n\r\n");
        let printed = scratch.succeeds("run model.onnx -i x.csv --columns a,b --csv");
        assert_eq!(printed.stdout.split_once('\n').unwrap().1, "1.0,2.0\n3.0,4.0\n\n\n5.0,6.0\n");
        assert_holds(&printed.stderr, "skipped 2 empty rows");
    }
}
