//! The code in `docs/adding-an-operator.md` compiles, and does what the page says.

use std::fs;

use opweave::kernel::Harness;
use opweave::{DataType, Result, Tensor};

use crate::example::laplacian;
use crate::model::{floats, run};
use crate::quoted::{at_least, at_least_1, best_match, blend, delay, glu, mix, open, share, snake};

const SOURCES: [&str; 3] = [
    include_str!("quoted.rs"),
    include_str!("../../examples/custom_kernel/kernels.rs"),
    include_str!("../../examples/custom_kernel/laplacian.wgsl.tera"),
];

#[track_caller]
fn assert_close(found: &Tensor, shape: &[usize], expected: &[f32]) {
    assert_eq!(found.shape(), shape);
    let found = found.cast(DataType::Float32).unwrap();
    let found = found.as_slice::<f32>().unwrap();
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3);
    assert!(is_close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn every_block_of_code_is_quoted_from_a_compiled_file() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let sources = SOURCES.map(unindented);
    let page = fs::read_to_string("../docs/adding-an-operator.md").unwrap();
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let code: Vec<_> = blocks.filter(|(language, _)| ["rust", "wgsl"].contains(language)).collect();
    assert!(!code.is_empty());
    for item in code.iter().flat_map(|(_, block)| block.split("\n\n")).map(unindented) {
        assert!(sources.iter().any(|source| source.contains(&item)), "no file has:\n{item}");
    }
}

#[test]
fn a_map() -> Result<()> {
    let x = [-1.0_f32, 0.0, 2.0];
    let y = run(&[snake::KERNEL], "Snake", 1, &[floats(&[3], &x)])?;
    assert_close(&y, &[3], &x.map(|x| x + x.sin().powi(2)));
    Ok(())
}

#[test]
fn views() -> Result<()> {
    let x = floats(&[2, 2], &[6.0, 0.0, 8.0, 3.0_f32.ln()]);
    assert_close(&run(&[glu::KERNEL], "GLU", 1, &[x])?, &[2, 1], &[3.0, 6.0]);

    let error = run(&[glu::KERNEL], "GLU", 1, &[floats(&[1], &[0.0])]).unwrap_err();
    let expected = r#"node "mine" (com.example GLU, opset 1): axis 0 of [1] cannot be halved"#;
    assert_eq!(error.to_string(), expected);
    Ok(())
}

#[test]
fn computed_coordinates() -> Result<()> {
    let inputs =
        [floats(&[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]), Tensor::from_slice([], &[1_i64])?];
    let y = run(&[delay::KERNEL], "Delay", 1, &inputs)?;
    assert_close(&y, &[2, 3], &[1.0, 1.0, 2.0, 4.0, 4.0, 5.0]);
    Ok(())
}

#[test]
fn reductions_and_products_keep_the_type() -> Result<()> {
    for dtype in [DataType::Float32, DataType::Float16] {
        let x = floats(&[2, 2], &[1.0, -3.0, 2.0, 2.0]).cast(dtype)?;
        let shares = run(&[share::KERNEL], "Share", 1, std::slice::from_ref(&x))?;
        assert_close(&shares, &[2, 2], &[0.25, -0.75, 0.5, 0.5]);
        let best = run(&[best_match::KERNEL], "BestMatch", 1, &[x.clone(), x])?;
        assert_close(&best, &[2, 1], &[-5.0, 6.0]);
        assert_eq!([shares.dtype(), best.dtype()], [dtype; 2]);
    }
    Ok(())
}

#[test]
fn a_template_of_any_rank() -> Result<()> {
    let run = |x| run(&[laplacian::KERNEL], "Laplacian", 1, &[x]);
    assert_close(&run(floats(&[], &[5.0]))?, &[], &[0.0]);
    assert_close(&run(floats(&[2, 0], &[]))?, &[2, 0], &[]);
    let line = floats(&[3], &[1.0, 4.0, 9.0]).cast(DataType::Float16)?;
    assert_close(&run(line)?, &[3], &[3.0, 2.0, -5.0]);
    let corner = floats(&[2, 2, 2], &[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    assert_close(&run(corner)?, &[2, 2, 2], &[-3.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn a_template_of_any_type_with_a_broadcast_input() -> Result<()> {
    use DataType::*;
    for dtype in [Float32, Bfloat16, Int4, Uint8, Int16, Int64] {
        let a = floats(&[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).cast(dtype)?;
        let y = run(&[blend::KERNEL], "Blend", 1, &[a, floats(&[2, 1], &[0.0, 7.0]).cast(dtype)?])?;
        assert_close(&y, &[2, 3], &[1.0, 0.0, 3.0, 7.0, 5.0, 7.0]);
    }
    Ok(())
}

#[test]
fn the_opset_picks_the_version() -> Result<()> {
    let kernels = [at_least_1::KERNEL, at_least::KERNEL];
    let inputs = [floats(&[2], &[-1.0, 2.0]), floats(&[], &[1.0])];
    assert_close(&run(&kernels, "AtLeast", 2, &inputs[..1])?, &[2], &[0.0, 2.0]);
    assert_close(&run(&kernels, "AtLeast", 4, &inputs)?, &[2], &[1.0, 2.0]);
    Ok(())
}

#[test]
fn an_optional_input_and_a_list() -> Result<()> {
    let inputs = [floats(&[2], &[1.0, -3.0]), floats(&[], &[1.0]), floats(&[2], &[4.0, 2.0])];
    let harness = Harness::new(mix::KERNEL).types([DataType::Float32]);
    let harness = harness.attribute("weights", vec![0.5_f32]);
    harness.elementwise(|[x, bias, other]| x + bias + 0.5 * other)?;

    let error = run(&[mix::KERNEL], "Mix", 1, &inputs).unwrap_err().to_string();
    assert!(error.ends_with(r#"the required attribute "weights" is missing"#), "{error}");
    Ok(())
}

#[test]
fn a_session_takes_the_kernels() -> Result<()> {
    assert_eq!(open("examples/custom_kernel/heat.onnx")?.inputs()[0].name(), "before");
    Ok(())
}
