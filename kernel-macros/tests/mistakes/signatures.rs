extern crate self as opweave;

include!("../support/mod.rs");

use opweave_macros::kernel;

#[kernel(domain = "my", since = 1)]
struct NoFunction;

#[kernel(domain = "my", since = 1)]
fn no_parameters() -> Result<Tensor> {
    Ok(Tensor(0))
}

#[kernel(domain = "my", since = 1)]
fn no_context(x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1)]
fn shared_context(_: &Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1)]
fn no_result(_: &mut Context, x: Tensor) -> Tensor {
    x
}

#[kernel(domain = "my", since = 1)]
fn nothing_returned(_: &mut Context) {}

#[kernel(domain = "my", since = 1)]
async fn waits(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1)]
unsafe fn not_safe(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(domain = "my", since = 1)]
fn generic<T>(_: &mut Context, x: T) -> Result<T> {
    Ok(x)
}

impl Tensor {
    #[kernel(domain = "my", since = 1)]
    fn method(self, _: &mut Context) -> Result<Tensor> {
        Ok(self)
    }
}

fn main() {}
