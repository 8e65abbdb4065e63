//! The harness finds the faults that authors make, and says where.

use std::sync::OnceLock;

use opweave::kernel;
use opweave::kernel::{Array, Context, DataType, Harness, Result, Template, Tensor};

#[track_caller]
fn assert_caught(outcome: Result<()>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn negate<'cx>(
    cx: &'cx mut Context,
    template: &'static Template,
    x: &Tensor,
) -> kernel::Dispatch<'cx> {
    cx.dispatch(template).input("x", x).output("y", x.shape(), x.dtype())
}

static UNGUARDED: Template = Template::new(
    "unguarded",
    "{% <each_workgroup threads={64}> %}
        let index = group * 64u + thread;
        write_y(index, -read_x(index));
    {% </each_workgroup> %}",
);

#[kernel(domain = "com.example", since = 1, types = [f32])]
fn unguarded(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let [y] = negate(cx, &UNGUARDED, &x).workgroups(x.shape().elements().div_ceil(64)).run()?;
    Ok(y)
}

#[test]
fn a_missing_bounds_guard() {
    let outcome = Harness::new(unguarded::KERNEL).elementwise(|[x]| -x);
    assert_caught(outcome, &["float32[1, 1]", "write_y is called past its 1 elements"]);
}

static SIZED: Template = Template::new(
    "sized",
    "{% <each_element> %} write_y(index, -read_x(index % {{ size }}u)); {% </each_element> %}",
);

#[kernel(domain = "com.example", since = 1, types = [f32])]
fn sized(cx: &mut Context, x: Tensor, #[attr] remembers: bool) -> Result<Tensor> {
    static FIRST: OnceLock<usize> = OnceLock::new();
    let count = x.shape().elements();
    let size = if remembers { *FIRST.get_or_init(|| count) } else { count };
    let [y] = negate(cx, &SIZED, &x).constant("size", size.max(1)).threads(count).run()?;
    Ok(y)
}

#[test]
fn a_size_that_goes_stale() {
    let outcome = Harness::new(sized::KERNEL).attribute("remembers", true).elementwise(|[x]| -x);
    assert_caught(outcome, &["on its own", "the element at [", "1 of 2 differ"]);
}

#[test]
fn a_size_that_compiles_a_shader_for_each_shape() {
    let harness = Harness::new(sized::KERNEL).attribute("remembers", false);
    let outcome = harness.shapes(|[length]| [[length]]).elementwise(|[x]| -x);
    assert_caught(outcome, &["a size is printed into the shader sized", "% 19u", "% 23u"]);
}

static CYCLIC: Template = Template::new(
    "cyclic",
    "{% <each_element> %}
        write_y(index, read_a(index % uniforms.a_count) + read_b(index % uniforms.b_count));
    {% </each_element> %}",
);

/// It repeats each input whole, which is right only for axes that are missing in front.
#[kernel(domain = "com.example", since = 1, types = [f32])]
fn cyclic(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let shape = a.shape().broadcast(b.shape())?;
    let [y] = (cx.dispatch(&CYCLIC).input("a", &a).input("b", &b))
        .uniform("a_count", a.shape().elements())
        .uniform("b_count", b.shape().elements())
        .output("y", &shape, a.dtype())
        .threads(shape.elements())
        .run()?;
    Ok(y)
}

#[test]
fn a_wrong_broadcast() {
    let outcome = Harness::new(cyclic::KERNEL).elementwise(|[a, b]| a + b);
    assert_caught(
        outcome,
        &["input 0: float32[2, 1, 1]", "input 1: float32[2, 2, 1]", "at [0, 1, 0]"],
    );
}

static LOW_WORD: Template = Template::new(
    "low_word",
    r#"{% <each_element> %}
        {% if x.type == "vec2u" %}
        write_y(index, vec2u(0u - read_x(index).x, 0u));
        {% else %}
        write_y(index, -read_x(index));
        {% endif %}
    {% </each_element> %}"#,
);

#[kernel(domain = "com.example", since = 1, types = [i32, i64])]
fn low_word(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let [y] = negate(cx, &LOW_WORD, &x).threads(x.shape().elements()).run()?;
    Ok(y)
}

#[test]
fn a_fault_in_one_type() {
    let outcome = Harness::new(low_word::KERNEL).elementwise(|[x]| -x);
    assert_caught(outcome, &["com.example LowWord fails for int64", "output 0: the element at"]);
}

#[kernel(domain = "com.example", since = 1, types = [f16])]
fn widening(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    cx.map(x.expr().cast(DataType::Float32))
}

#[test]
fn a_wrong_type_or_shape() {
    let harness = || Harness::new(widening::KERNEL).shapes(|[length]| [[length]]);
    assert_caught(harness().elementwise(|[x]| x), &["it is float32[1], expected float16[1]"]);
    let column = |[x]: [&Array; 1]| Array::new([x.len(), 1], x.iter().copied());
    let outcome = harness().output_type(0, DataType::Float32).against(column);
    assert_caught(outcome, &["it is float32[1], expected float32[1, 1]"]);
}
