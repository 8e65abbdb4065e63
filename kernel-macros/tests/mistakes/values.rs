extern crate self as opweave;

include!("../support/mod.rs");

use opweave_macros::kernel;

#[kernel(domain = DOMAIN, since = 1)]
fn constant(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 6 + 1)]
fn arithmetic(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = "13")]
fn quoted_number(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, note = concat!("a", "b"))]
fn macro_call(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "", since = 1)]
fn empty_domain(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

fn main() {}
