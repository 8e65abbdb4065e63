//! `opweave devices`

use crate::onnx::relu;
use crate::scratch::{Scratch, assert_holds, exits_with};

#[test]
fn the_check_reports_the_adapter_and_finds_its_shaders_right() {
    let scratch = Scratch::with_model(relu());
    let report = scratch.json("devices --check");
    let cases = report["cases"].as_array().unwrap();
    assert!(!cases.is_empty() && cases.iter().all(|case| case["error"].is_null()), "{report}");
    assert_eq!(report["passed"], cases.len());

    let listed = &scratch.json("devices")["devices"];
    let is_checked = |entry: &serde_json::Value| {
        ["name", "subgroup_sizes", "f16", "f64", "matrix_shapes"]
            .iter()
            .all(|fact| entry.get(fact).is_some_and(|it| *it == report["adapter"][fact]))
    };
    assert!(listed.as_array().unwrap().iter().any(is_checked), "{listed}");
}

#[test]
fn a_subgroup_size_that_none_can_have_is_refused() {
    let scratch = Scratch::with_model(relu());
    let mut command = scratch.command("devices --check");
    let refusal = exits_with(1, command.env("OPWEAVE_SUBGROUP_SIZE", "48")).stderr;
    assert_holds(&refusal, "OPWEAVE_SUBGROUP_SIZE is \"48\", not a power of two from 4 to 128");
}

#[test]
#[cfg(target_os = "linux")]
fn without_an_adapter_it_says_what_was_searched_and_what_hides_one() {
    let scratch = Scratch::with_model(relu());
    let mut command = scratch.command("devices");
    let advice = exits_with(1, command.env("WGPU_BACKEND", "metal")).stderr;
    assert_holds(&advice, "opweave looked for Vulkan drivers, through libvulkan.so.1.\n");
    assert_holds(&advice, "\n  - Unset WGPU_BACKEND, which is \"metal\"");
}
