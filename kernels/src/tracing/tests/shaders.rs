//! The WGSL of launches is valid, also for features that the adapter at hand lacks.

use naga::valid::{self, ValidationFlags, Validator};

use crate::ir::Template;
use crate::primitives;
use crate::record::{Context, Expr, Tensor};
use crate::tracing::{Input, Trace, buffer_of};
use crate::types::DataType::{self, Bool, Float16, Float32};
use crate::types::{Capabilities, Features, Result, Subgroups, Tier};

fn with_matrices() -> Capabilities {
    let features = Features {
        subgroups: Some(Subgroups { min: 32, max: 32, expected: 32 }),
        f16: true,
        matrix_shapes: [[16; 3]].into_iter().collect(),
        rounds_to_nearest: true,
        fuses_fma: true,
        ..Features::NONE
    };
    Capabilities {
        tier: Tier::Matrix,
        workgroup_memory: 48 << 10,
        features,
        ..Capabilities::BASELINE
    }
}

/// The WGSL of `kernel` on one input. Each shader is validated, with the size of its uniforms.
fn shaders(
    device: Capabilities,
    (shape, dtype): (&[usize], DataType),
    kernel: impl FnOnce(&mut Context, &Tensor) -> Result<Tensor>,
) -> Result<Vec<String>> {
    let features = match device.tier {
        Tier::Matrix => valid::Capabilities::all(),
        _ => valid::Capabilities::default(),
    };
    let mut trace = Trace::new(device, true);
    let (_, x) = trace.input(&Input::dense(shape.into(), dtype))?;
    let y = kernel(&mut trace.cx, &x)?;
    let mut texts = Vec::new();
    for launch in trace.take_launches(buffer_of(&y).as_slice())? {
        let wgsl = launch.shader.wgsl()?;
        let module = naga::front::wgsl::parse_str(&wgsl)
            .unwrap_or_else(|error| panic!("{launch}: {}", error.emit_to_string(&wgsl)));
        if let Err(error) = Validator::new(ValidationFlags::all(), features).validate(&module) {
            panic!("{launch}: {}", error.emit_to_string(&wgsl));
        }
        let uniforms = module.types.iter().find(|(_, it)| it.name.as_deref() == Some("Uniforms"));
        let size = uniforms.map(|(_, it)| it.inner.size(module.to_ctx()) as usize);
        assert_eq!(size, Some(4 * launch.uniforms.len()), "{launch}");
        texts.push(wgsl);
    }
    assert!(!texts.is_empty());
    Ok(texts)
}

fn gpu_types() -> impl Iterator<Item = DataType> {
    DataType::ALL.iter().copied().filter(|dtype| dtype.fits_gpu_buffer() && dtype.is_computable())
}

#[test]
fn every_type_can_be_read_converted_and_written() -> Result<()> {
    for dtype in gpu_types() {
        shaders(Capabilities::BASELINE, (&[7], dtype), |cx, x| {
            let through = |other| x.expr().cast(other).cast(dtype);
            let is_set = x.expr().cast(Bool);
            let literal = Expr::literal(1, dtype);
            cx.map(gpu_types().fold(literal, |rest, other| is_set.select(through(other), rest)))
        })?;
    }
    Ok(())
}

#[test]
fn f16_is_enabled_where_a_shader_declares_it() -> Result<()> {
    static OWN: Template = Template::new(
        "own",
        "{% <each_element> %}write_y(index, erf_f32(f32(f16(read_x(index)))));{% </each_element> %}",
    );
    type Kernel = fn(&mut Context, &Tensor) -> Result<Tensor>;
    let negate: Kernel = |cx, x| cx.map(-x.expr());
    let multiply: Kernel = |cx, x| cx.matmul(x, x);
    let attend: Kernel = |cx, x| {
        let scoring = primitives::Scoring { zeroes_nan: true, ..primitives::Scoring::new(1.0) };
        primitives::attend(cx, [x, x, x], &scoring)
    };
    let own: Kernel = |cx, x| {
        let dispatch = cx.dispatch(&OWN).input("x", x).output("y", x.shape(), x.dtype());
        dispatch.threads(x.shape().elements()).run().map(|[y]| y)
    };
    let rounding = Capabilities { float16_products: true, ..with_matrices() };
    let cases = [
        (negate, Float16, Capabilities::BASELINE, false),
        (negate, Float32, with_matrices(), false),
        (negate, Float16, with_matrices(), true),
        (multiply, Float16, Capabilities::BASELINE, false),
        (multiply, Float32, with_matrices(), false),
        (multiply, Float16, with_matrices(), true),
        (multiply, Float32, rounding.clone(), true),
        (attend, Float16, Capabilities::BASELINE, false),
        (attend, Float16, with_matrices(), true),
        (attend, Float32, rounding, true),
        (own, Float32, with_matrices(), true),
    ];
    for (case, (kernel, dtype, device, is_enabled)) in cases.into_iter().enumerate() {
        let texts = shaders(device, (&[2, 64, 64], dtype), kernel)?;
        assert_eq!(texts[0].starts_with("enable f16;"), is_enabled, "case {case}");
    }
    Ok(())
}
