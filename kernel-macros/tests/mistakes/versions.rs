extern crate self as opweave;

include!("../support/mod.rs");

use opweave_macros::kernel;

#[kernel(domain = "my", since = 0)]
fn zero(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 4294967296)]
fn huge(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", until = 12, since = 13)]
fn backwards(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

fn main() {}
