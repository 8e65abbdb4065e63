//! `opweave test`

use std::fs;

use opweave::DataType;

use crate::onnx::{floats, graph, input, model, node, relu, tensor};
use crate::scratch::{Scratch, assert_holds};

/// Writes a case of Relu on `[1, -2, 3]`.
fn write_case(scratch: &Scratch, folder: &str, expected: [f32; 3]) {
    let pb = |values: [f32; 3]| tensor("", DataType::Float32, &[1, 3], &floats(&values));
    scratch.write(&format!("{folder}/model.onnx"), relu());
    scratch.write(&format!("{folder}/test_data_set_0/input_0.pb"), pb([1.0, -2.0, 3.0]));
    scratch.write(&format!("{folder}/test_data_set_0/output_0.pb"), pb(expected));
}

#[test]
fn runs_every_case_whatever_becomes_of_the_others() {
    let scratch = Scratch::with_model(relu());
    scratch.write("cases/broken/model.onnx", "");
    write_case(&scratch, "cases/off", [1.0, 0.0, 3.5]);
    write_case(&scratch, "cases/right", [1.0, 0.0, 3.0]);

    let printed = scratch.fails("test cases", "2 of 3 cases failed");
    assert_holds(&printed.stdout, "FAILED  broken: ");
    assert_holds(&printed.stdout, "output \"y\": element 2 is 3.0, expected 3.5\nok      right\n");
    assert_eq!(scratch.json("test cases/right")["passed"], 1);
}

#[test]
fn a_case_may_set_its_tolerance() {
    let scratch = Scratch::with_model(relu());
    write_case(&scratch, "case", [1.0, 0.0, 3.5]);
    scratch.write("case/data.json", r#"{"model_name": "relu", "rtol": 0.2, "atol": 0}"#);
    assert_eq!(scratch.succeeds("test case").stdout, "ok      case\n1 passed, 0 failed\n");
    scratch.write("case/data.json", "\u{feff}{\"rtol\": 0.2}");
    scratch.succeeds("test case");
    scratch.write("case/data.json", b"\xff\xfe{\0}\0");
    assert_holds(&scratch.fails("test case", "1 of 1").stdout, "is in UTF-16");
}

#[test]
fn finding_nothing_to_compare_is_a_failure() {
    let scratch = Scratch::with_model(relu());
    scratch.write("empty/notes.txt", "");
    scratch.fails("test empty", "found no case");
    assert_holds(&scratch.fails("test .", "1 of 1").stdout, "there is no test_data_set_0");
}

#[test]
fn no_case_and_no_data_set_is_skipped() {
    let scratch = Scratch::with_model(relu());
    let rename = |from, to| fs::rename(scratch.path(from), scratch.path(to)).unwrap();
    for case in ["absent", "group/deep", "renamed", "set", "two", "__MACOSX/set", ".git/old"] {
        write_case(&scratch, &format!("cases/{case}"), [1.0, 0.0, 3.5]);
    }
    rename("cases/renamed/model.onnx", "cases/renamed/relu-v1.ONNX");
    rename("cases/set/test_data_set_0", "cases/set/test_data_set_large");
    rename("cases/two/model.onnx", "cases/two/a.onnx");
    rename("cases/absent/model.onnx", "cases/two/b.onnx");
    scratch.write("cases/loose/relu.onnx", relu());

    let printed = scratch.fails("test cases", "5 of 5 cases failed");
    assert_holds(&printed.stderr, "relu.onnx has no test_data_set_0 beside it");
    for verdict in [
        "absent: there is no model.onnx",
        "deep: test_data_set_0: output",
        "renamed: test_data_set_0: output",
        "set: test_data_set_large: output",
        "two: there are several models",
    ] {
        assert_holds(&printed.stdout, verdict);
    }
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_nowhere_fails_and_a_circle_is_left() {
    let scratch = Scratch::with_model(relu());
    for case in ["model", "right", "settings"] {
        write_case(&scratch, &format!("cases/{case}"), [1.0, 0.0, 3.0]);
    }
    fs::remove_file(scratch.path("cases/model/model.onnx")).unwrap();
    for link in ["folder", "model/model.onnx", "settings/data.json", ".#notes"] {
        std::os::unix::fs::symlink("gone", scratch.path("cases").join(link)).unwrap();
    }
    std::os::unix::fs::symlink(".", scratch.path("cases/circle")).unwrap();
    assert_holds(&scratch.fails("test cases", "3 of 4 cases failed").stdout, "ok      right");
}

#[test]
fn files_go_to_the_values_that_they_name_and_the_others_by_position() {
    let inputs = ["a", "b"].map(|name| input(name, DataType::Float32, &[]));
    let nodes = [node("Sub", &["a", "b"], "y"), node("Add", &["a", "b"], "z")];
    let scratch = Scratch::with_model(model(graph(&nodes, &inputs, &["y", "z"])));
    for (inputs, outputs) in [
        ([("b", 3.0), ("a", 5.0)], [("z", 8.0), ("y", 2.0)]),
        ([("", 3.0), ("a", 5.0)], [("z", 8.0), ("old name", 2.0)]),
        ([("b", 5.0), ("b", 3.0)], [("", 2.0), ("", 8.0)]),
    ] {
        for (kind, values) in [("input", inputs), ("output", outputs)] {
            for (index, (name, value)) in values.into_iter().enumerate() {
                let file = tensor(name, DataType::Float32, &[], &floats(&[value]));
                scratch.write(&format!("test_data_set_0/{kind}_{index}.pb"), file);
            }
        }
        scratch.succeeds("test .");
    }
}
