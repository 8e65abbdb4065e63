//! `--top`, `--json` and `--csv`.

use opweave::DataType;
use serde_json::json;

use crate::onnx::{echo, graph, input, model, node};
use crate::scratch::{Scratch, assert_holds};

fn scores() -> Scratch {
    Scratch::with_model(echo(DataType::Float32, &["batch", "3"]))
}

/// Gives a label and a map of probabilities, as scikit-learn's classifiers do.
fn classifier() -> Scratch {
    let zip = node("ZipMap", &["x"], "p").in_domain("ai.onnx.ml");
    let best = node("ArgMax", &["x"], "label").with_int("axis", 1).with_int("keepdims", 0);
    let nodes = [best, zip.with_ints("classlabels_int64s", &[5, 7])];
    let inputs = [input("x", DataType::Float32, &["n", "2"])];
    Scratch::with_model(model(graph(&nodes, &inputs, &["label", "p"])).importing("ai.onnx.ml", 1))
}

#[test]
fn top_names_the_best_classes_with_the_models_labels() {
    let scratch = scores();
    scratch.write("config.json", r#"{"id2label": {"2": "owl", "0": "cat", "1": "dog"}}"#);
    let table = "index  score  softmax  label\n\
                 2      3.0    0.6652   owl\n\
                 0      2.0    0.2447   cat\n";
    assert_holds(&scratch.succeeds("run model.onnx -i 2,1,3 --top 2").stdout, table);
}

#[test]
fn labels_come_in_lines_or_in_json_and_must_fit() {
    let scratch = scores();
    for (name, text) in [
        ("l.txt", "\u{feff}cat\r\ndog\r\nowl\r\n\r\n"),
        ("l.json", r#"["cat", "dog", "owl"]"#),
        ("vocab.json", r#"{"owl": 2, "cat": 0, "dog": 1}"#),
    ] {
        scratch.write(name, text);
        let report =
            scratch.json(&format!("run model.onnx -i 0.5,0.25,0.25 --top 1 --labels {name}"));
        let best = json!({"index": 0, "label": "cat", "score": 0.5, "softmax": null});
        assert_eq!(report["outputs"][0]["top"], json!([[best]]));
    }
    scratch.write("l.txt", "background\ncat\ndog\nowl\n");
    scratch
        .fails("run model.onnx -i 1,2,3 --top 1 --labels l.txt", "4 labels do not fit 3 classes");
}

#[test]
fn top_ranks_each_map_by_its_keys() {
    let printed = classifier().succeeds("run model.onnx -i [[0.25,0.75],[1,0]] --top 1 --csv");
    let table = "output,row,rank,index,label,score,softmax\n\
                 p.values,0,1,1,7,0.75,\n\
                 p.values,1,1,0,5,1.0,\n";
    assert_eq!(printed.stdout, table);
}

#[test]
fn json_has_every_element() {
    let report = scores().json("run model.onnx -i [[0.1,2,3],[4,5,6],[\"inf\",\"-inf\",null]]");
    let values = json!([[0.1, 2.0, 3.0], [4.0, 5.0, 6.0], ["Infinity", "-Infinity", "NaN"]]);
    assert_eq!(report["outputs"][0]["values"], values);
}

#[test]
fn csv_has_a_row_for_each_item_of_the_batch() {
    let printed = classifier().succeeds("run model.onnx -i [[0.25,0.75],[1,0]] --csv");
    assert_eq!(printed.stdout, "label,p.5,p.7\n1,0.25,0.75\n0,1.0,0.0\n");
    let printed = scores().succeeds("run model.onnx -i 1,2,3 --csv");
    assert_eq!(printed.stdout, "x.0,x.1,x.2\n1.0,2.0,3.0\n");

    let texts = Scratch::with_model(echo(DataType::String, &["n"]));
    let printed = texts.succeeds(r#"run model.onnx -i ["a,b","c\td"] --csv"#);
    assert_eq!(printed.stdout, "x\n\"a,b\"\nc\td\n");
}

#[test]
fn outputs_of_different_lengths_make_no_table() {
    let inputs = ["a", "b"].map(|name| input(name, DataType::Float32, &["n"]));
    let scratch = Scratch::with_model(model(graph(&[], &inputs, &["a", "b"])));
    scratch.fails("run model.onnx -i a=1 -i b=1,2 --csv", r#""a" has 1 row, and "b" has 2"#);
}
