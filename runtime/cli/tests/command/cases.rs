//! `opweave test`

use opweave::DataType;

use crate::onnx::{floats, relu, tensor};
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
}

#[test]
fn finding_nothing_to_compare_is_a_failure() {
    let scratch = Scratch::with_model(relu());
    scratch.write("empty/notes.txt", "");
    scratch.fails("test empty", "found no case");
    assert_holds(&scratch.fails("test .", "1 of 1").stdout, "there is no test_data_set_0");
}
