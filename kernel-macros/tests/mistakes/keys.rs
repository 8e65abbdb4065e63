extern crate self as opweave;

include!("../support/mod.rs");

use opweave_macros::kernel;

#[kernel]
fn no_keys(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(since = 1)]
fn missing_domain(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my")]
fn missing_since(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, since = 2)]
fn repeated(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", sinse = 1)]
fn misspelt(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, priority = 2)]
fn unknown(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since)]
fn no_value(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my" since = 1)]
fn no_comma(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

// The function and its `KERNEL` outlive the mistake, so that their uses add no messages.
fn main() {
    let _ = (misspelt::KERNEL, misspelt(&mut Context, Tensor(1)));
}
