//! The kernels of `docs/adding-an-operator.md` that the example lacks.

use opweave::kernel;
use opweave::kernel::{Context, Expr, Host, Result, Template, Tensor, ensure};

#[kernel(domain = "com.example", since = 1, types = [floats])]
fn snake(cx: &mut Context, x: Tensor, #[attr(default = 1.0)] alpha: f32) -> Result<Tensor> {
    let x = x.expr();
    cx.map(&x + (&x * alpha).sin().square() / alpha)
}

#[kernel(domain = "com.example", op = "GLU", since = 1, types = [floats])]
fn glu(cx: &mut Context, x: Tensor, #[attr(default = -1)] axis: i64) -> Result<Tensor> {
    let axis = x.shape().axis(axis)?;
    let size = x.shape()[axis];
    ensure!(size.is_multiple_of(2), "axis {axis} of {} cannot be halved", x.shape());
    let (value, gate) = (x.narrow(axis, 0, size / 2)?, x.narrow(axis, size / 2, size / 2)?);
    cx.map(value.expr() * gate.expr().sigmoid())
}

#[kernel(domain = "com.example", since = 1)]
fn delay(cx: &mut Context, x: Tensor, steps: Host<i64>) -> Result<Tensor> {
    let time = x.shape().axis(-1)?;
    let mut at = Expr::coordinates(x.shape());
    at[time] = &at[time] - *steps;
    cx.map(x.at(&at))
}

#[kernel(domain = "com.example", since = 1, types = [floats])]
fn share(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let total = cx.sum(x.expr().abs(), &[-1])?;
    cx.map(x.expr() / total)
}

#[kernel(domain = "com.example", op = "AtLeast", since = 1, types = [f32])]
fn at_least_1(cx: &mut Context, x: Tensor, #[attr(default = 0.0)] lowest: f32) -> Result<Tensor> {
    at_least(cx, x, Tensor::from_slice([], &[lowest])?)
}

#[kernel(domain = "com.example", since = 3, types = [numbers])]
fn at_least(cx: &mut Context, x: Tensor, lowest: Tensor) -> Result<Tensor> {
    cx.map(x.expr().max(lowest))
}

/// The largest product of each row of `a` with a column of `b`.
#[kernel(domain = "com.example", since = 1, types = [floats])]
fn best_match(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let scores = cx.matmul(&a, &b)?;
    cx.max(scores, &[-1])
}

static BLEND: Template = Template::new(
    "blend",
    "{% <each_element> %}
        let chosen: {{ y.type }} = select(read_b(index), read_a(index), index % 2u == 0u);
        write_y(index, chosen);
    {% </each_element> %}",
);

/// Even elements from `a` and odd ones from `b`, which is broadcast.
#[kernel(domain = "com.example", since = 1)]
fn blend(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let [y] = cx
        .dispatch(&BLEND)
        .input("a", &a)
        .input("b", b.broadcast_to(a.shape())?)
        .output("y", a.shape(), a.dtype())
        .threads(a.shape().elements())
        .run()?;
    Ok(y)
}
