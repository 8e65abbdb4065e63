//! The kernels of the domain `com.example`. `opweave-xtask gen-docs --src` writes their table.

use opweave::kernel;
use opweave::kernel::{Context, Result, Template, Tensor, ensure};

static LAPLACIAN: Template = Template::new("laplacian", include_str!("laplacian.wgsl.tera"));

/// The sum of the second differences along every axis, on a grid whose points are `spacing` apart.
#[kernel(domain = "com.example", since = 1, types = [f16, f32], note = "edges are insulated")]
fn laplacian(cx: &mut Context, x: Tensor, #[attr(default = 1.0)] spacing: f32) -> Result<Tensor> {
    ensure!(spacing > 0.0, "the spacing is {spacing}, but must be positive");
    let [y] = cx
        .dispatch(&LAPLACIAN)
        .input("x", &x)
        .output("y", x.shape(), x.dtype())
        .shape("grid", x.shape())
        .uniform("scale", spacing.powi(-2))
        .threads(x.shape().elements())
        .run()?;
    Ok(y)
}
