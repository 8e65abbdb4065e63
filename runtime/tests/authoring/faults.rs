//! What an author is told when a template is wrong.

use opweave::kernel;
use opweave::kernel::{Context, Host, Result, Template, Tensor};

use crate::model::{floats, run};

/// A template whose threads each run one statement.
macro_rules! each {
    ($statement:literal) => {
        concat!("{% <each_element> %}", $statement, "{% </each_element> %}")
    };
}

static TEMPLATES: [Template; 6] = [
    Template::new("sound", each!("write_y(index, -read_x(index));")),
    Template::new("misspelt", each!("write_y(index, reed_x(index));")),
    Template::new("mistyped", each!("write_y(index, index);")),
    Template::new("headless", "fn helper() {}"),
    Template::new("unclosed", "// Never ends.\n{% if x.quads %}"),
    Template::new("unset", "const TILE = {{ tile }};"),
];

#[kernel(domain = "com.example", since = 1)]
fn shade(cx: &mut Context, x: Tensor, choice: Host<i64>) -> Result<Tensor> {
    let dispatch = cx.dispatch(&TEMPLATES[*choice as usize]).input("x", &x);
    let [y] = dispatch.output("y", x.shape(), x.dtype()).threads(x.shape().elements()).run()?;
    Ok(y)
}

fn run_template(choice: i64) -> Result<opweave::Tensor> {
    let inputs = [floats(&[1], &[2.0]), opweave::Tensor::from_slice([], &[choice])?];
    run(&[shade::KERNEL], "Shade", 1, &inputs)
}

/// The message starts with the node and has every part, and the device works on afterwards.
#[track_caller]
fn assert_fails_with(choice: i64, parts: &[&str]) {
    let message = run_template(choice).unwrap_err().to_string();
    assert!(message.starts_with(r#"node "mine" (com.example Shade, opset 1): "#), "{message}");
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(run_template(0).unwrap().as_slice::<f32>().unwrap(), [-2.0]);
}

#[test]
fn a_shader_that_does_not_compile_is_named_with_its_offending_line() {
    assert_fails_with(1, &["\"misspelt\" does not compile", "write_y(index, reed_x(index));"]);
    assert_fails_with(2, &["\"mistyped\" does not compile", "write_y(index, index);"]);
    assert_fails_with(3, &["\"headless\" does not compile", "main"]);
}

#[test]
fn a_template_that_does_not_render_is_named_with_its_offending_line() {
    assert_fails_with(4, &["unclosed does not render", "{% if x.quads %}"]);
    assert_fails_with(5, &["unset does not render", "const TILE = {{ tile }};"]);
}
