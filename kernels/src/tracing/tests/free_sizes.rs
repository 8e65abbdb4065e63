//! A product's shader stays the same while the free sizes that reach it stay in their buckets.

use crate::compile::Shader;
use crate::primitives;
use crate::primitives::{Reduction, Window, WindowAttributes};
use crate::record::Expr;
use crate::record::{Context, Tensor};
use crate::tracing::{Input, Trace, buffer_of};
use crate::types::{Capabilities, DataType, Result};

type Path = fn(&mut Context, &Tensor) -> Result<Tensor>;

/// A context with one `float32` input.
fn with_input(shape: &[usize], free: &[usize]) -> Result<(Trace, Tensor)> {
    let mut trace = Trace::new(Capabilities { compute_units: 132, ..Capabilities::BASELINE }, true);
    let free_axes = free.iter().copied().collect();
    let (_, x) =
        trace.input(&Input { free_axes, ..Input::dense(shape.into(), DataType::Float32) })?;
    Ok((trace, x))
}

fn ones(shape: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(shape, &vec![1.0_f32; shape.iter().product()])
}

fn window(x: &Tensor, stride: i64) -> Result<Window> {
    let attributes = WindowAttributes { pads: &[1, 1], strides: &[stride], ..Default::default() };
    Window::new(x.shape(), &[3], attributes)
}

#[test]
fn a_size_varies_if_it_came_from_a_free_axis() -> Result<()> {
    // From `[batch, 12, length]`, where the batch is 5 to 8 and the length 9 to 16.
    let paths: [(&str, Path, &[usize]); 15] = [
        ("input", |_, x| Ok(x.clone()), &[8, 12, 16]),
        ("transpose", |_, x| x.permute(&[2, 0, 1]), &[16, 8, 12]),
        ("unsqueeze", |_, x| x.unsqueeze(&[0, 2]), &[1, 8, 1, 12, 16]),
        ("item", |_, x| x.pick(1, 3), &[8, 16]),
        ("slice", |_, x| x.narrow(0, 1, 3), &[3, 12, 16]),
        ("map", |cx, x| cx.map(ones(&[3, 1, 1, 1])?.expr() + x), &[3, 8, 12, 16]),
        ("merge", |cx, x| cx.reshape(x, [x.shape()[0] * 12, x.shape()[2]]), &[96, 16]),
        (
            "gather",
            |cx, x| {
                let mut at = Expr::coordinates(&x.shape().with(1, 7));
                at[1] = &at[1] * 2;
                cx.map(x.at(&at))
            },
            &[8, 7, 16],
        ),
        ("sum", |cx, x| cx.sum(x, &[1]), &[8, 1, 16]),
        ("softmax", |cx, x| primitives::softmax(cx, x, &[false, false, true]), &[8, 12, 16]),
        ("concat", |cx, x| primitives::concat(cx, &[x.clone(), x.clone()], 2), &[8, 12, 32]),
        ("product", |cx, x| cx.matmul(&x.move_axis(1, 2)?, x), &[8, 16, 16]),
        ("pool", |cx, x| primitives::pool(cx, x, &window(x, 1)?, Reduction::Max), &[8, 12, 16]),
        ("stride", |cx, x| primitives::pool(cx, x, &window(x, 2)?, Reduction::Max), &[8, 12, 8]),
        (
            "convolution",
            |cx, x| primitives::convolve(cx, x, &ones(&[7, 12, 3])?, &window(x, 1)?, 1),
            &[8, 7, 16],
        ),
    ];
    for (name, path, expected) in paths {
        for (batch, length) in [(5, 9), (6, 12), (7, 13), (8, 16)] {
            let (Trace { mut cx, .. }, x) = with_input(&[batch, 12, length], &[0, 2])?;
            let y = path(&mut cx, &x)?;
            let tops: Vec<_> = (0..y.rank()).map(|axis| cx.capacity(y.shape(), [axis])).collect();
            assert_eq!(tops, expected, "{name} of {x:?}");
        }
    }
    Ok(())
}

/// The shaders of a projection of `[3, length, 256]`, which is first made a matrix.
fn projection(length: usize, free: &[usize]) -> Result<Vec<Shader>> {
    let (mut trace, x) = with_input(&[3, length, 256], free)?;
    let rows = trace.cx.reshape(&x, [3 * length, 256])?;
    let y = trace.cx.matmul(&rows, &ones(&[256, 512])?)?;
    let launches = trace.take_launches(buffer_of(&y).as_slice())?;
    Ok(launches.into_iter().map(|launch| launch.shader).collect())
}

#[test]
fn only_a_free_size_gets_the_tile_of_its_bucket() -> Result<()> {
    let top = projection(512, &[])?;
    let mut exact_tiles = 0;
    for length in 257..=512 {
        exact_tiles += usize::from(projection(length, &[])? != top);
        assert_eq!(projection(length, &[1])?, top, "at {length}");
    }
    assert!(exact_tiles > 0);
    Ok(())
}
