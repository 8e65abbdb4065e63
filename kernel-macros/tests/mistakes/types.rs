extern crate self as opweave;

include!("../support/mod.rs");

use opweave_macros::kernel;

#[kernel(domain = "my", since = 1, types = [f16, float32])]
fn onnx_name(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, types = [flaots])]
fn misspelt(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, types = [quaternion])]
fn unknown(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, types = ["f32"])]
fn quoted(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, types = f32)]
fn no_list(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1, types = [])]
fn empty(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

fn main() {}
