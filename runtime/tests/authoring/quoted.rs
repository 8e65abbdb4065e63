//! The kernels of `docs/adding-an-operator.md` that the example lacks.

use opweave::kernel;
use opweave::kernel::{Context, Expr, Host, Result, Template, Tensor, ensure};

use crate::example::laplacian;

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

/// `x + bias` and a weighted sum of `others`, and where that is positive.
#[kernel(domain = "com.example", since = 1, types = [f16, f32])]
fn mix(
    cx: &mut Context,
    x: Tensor,
    bias: Option<Tensor>,
    others: &[Tensor],
    #[attr] weights: &[f32],
) -> Result<(Tensor, Tensor)> {
    ensure!(weights.len() == others.len(), "{} inputs have {weights:?}", others.len());
    let mut sum = bias.map_or(x.expr(), |bias| x.expr() + bias);
    for (other, &weight) in others.iter().zip(weights) {
        sum = sum + other.expr() * weight;
    }
    Ok((cx.map(&sum)?, cx.map(sum.gt(0))?))
}

#[kernel(domain = "com.example", since = 1, types = [string])]
fn word_count(cx: &mut Context, text: Tensor) -> Result<Tensor> {
    let count = |text: &String| text.split_whitespace().count() as i64;
    let counts: Vec<_> = cx.strings(&text)?.iter().map(count).collect();
    Tensor::from_slice(text.shape(), &counts)
}

#[kernel(domain = "com.example", since = 1, types = [f16, f32])]
fn sorted(cx: &mut Context, x: Tensor) -> Result<Tensor> {
    let mut values = cx.values::<f32>(&x)?;
    values.sort_by(f32::total_cmp);
    cx.map(Tensor::from_slice(x.shape(), &values)?.expr().cast(x.dtype()))
}

pub fn open(path: &str) -> Result<opweave::Session> {
    opweave::Session::builder().kernel(laplacian::KERNEL).kernel(snake::KERNEL).open(path)
}

#[cfg(test)]
mod tests {
    use opweave::kernel::{Array, DataType, Harness};

    use super::*;

    #[test]
    fn a_map() -> Result<()> {
        let harness = Harness::new(snake::KERNEL).attribute("alpha", 2.0);
        harness.elementwise(|[x]| x + (2.0 * x).sin().powi(2) / 2.0)
    }

    #[test]
    fn a_shader() -> Result<()> {
        Harness::new(laplacian::KERNEL).shapes(|[length]| [[length]]).against(|[x]| {
            let near = |at: usize| x[at.saturating_sub(1)] + x[(at + 1).min(x.len() - 1)];
            Array::from_fn(x.shape(), |at| near(at[0]) - 2.0 * x.at(at))
        })
    }

    #[test]
    fn a_host_kernel() -> Result<()> {
        Harness::new(word_count::KERNEL).output_type(0, DataType::Int64).against(|[text]| {
            let count = |text: &String| text.split(' ').filter(|word| !word.is_empty()).count();
            Array::new(text.shape(), text.strings().iter().map(|text| count(text) as f64))
        })
    }

    #[test]
    fn two_outputs_without_the_bias() -> Result<()> {
        let harness = Harness::new(mix::KERNEL).omit(1).attribute("weights", vec![0.5_f32, -2.0]);
        harness.output_type(1, DataType::Bool).against(|[x, a, b]| {
            let sum = Array::from_fn(x.shape(), |at| x.at(at) + 0.5 * a.at(at) - 2.0 * b.at(at));
            [sum.clone(), sum.map(|sum| f64::from(sum > 0.0))]
        })
    }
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
