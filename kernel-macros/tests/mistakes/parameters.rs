extern crate self as opweave;

include!("../support/mod.rs");

use opweave_macros::kernel;

#[kernel(domain = "my", since = 1)]
fn required_after_variadic(_: &mut Context, _rest: &[Tensor], x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1)]
fn borrowed(_: &mut Context, x: &Tensor) -> Result<Tensor> {
    Ok(Tensor(x.0))
}

#[kernel(domain = "my", since = 1)]
fn pattern(_: &mut Context, Tensor(x): Tensor) -> Result<Tensor> {
    Ok(Tensor(x))
}

#[kernel(domain = "my", since = 1)]
fn opaque(_: &mut Context, x: impl Into<Tensor>) -> Result<Tensor> {
    Ok(x.into())
}

#[kernel(domain = "my", since = 1)]
fn misspelt(_: &mut Context, #[attr(defualt = 1)] axis: i64) -> Result<Tensor> {
    Ok(Tensor(axis))
}

#[kernel(domain = "my", since = 1)]
fn repeated(_: &mut Context, #[attr] a: i64, #[attr(name = "a")] b: i64) -> Result<Tensor> {
    Ok(Tensor(a + b))
}

fn main() {}
