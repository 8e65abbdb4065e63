//! Small shaders that each keep one part of a GPU busy, so that its speed can be measured.

use super::{Input, Trace, buffer_of};
use crate::compile::Launch;
use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::{Capabilities, Matrices};

static ARITHMETIC: Template = builtin!("probe", "probe_arithmetic");
static FRAGMENTS: Template = builtin!("probe", "probe_fragments");

const THREADS: usize = 256;

/// A dispatch whose only use is the time that it takes. Its numbers do not change its shader.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// Multiplies and adds `f32` in registers.
    Arithmetic(Load),
    /// Multiplies cooperative matrices.
    Fragments(Load),
    /// Reads so many bytes, which are a multiple of 16, and writes as many.
    Memory(usize),
}

/// How much a probe computes.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// How many workgroups it has. One is enough to occupy a compute unit.
    pub workgroups: usize,
    /// How often each goes through its loop.
    pub turns: usize,
}

impl Probe {
    /// The bytes that the buffer of a probe needs, unless it is one of memory.
    pub const OUTPUT_SIZE: usize = 4 * THREADS;

    /// Its launch, which binds at most two buffers.
    pub fn launch(self, device: &Capabilities) -> Result<Launch> {
        let mut trace = Trace::new(device.clone(), true);
        let y = match self {
            Self::Arithmetic(load) => arithmetic(&mut trace.cx, load)?,
            Self::Fragments(load) => fragments(&mut trace.cx, load)?,
            Self::Memory(bytes) => {
                let (_, x) = trace.input(&Input::dense([bytes / 4].into(), DataType::Float32))?;
                trace.cx.map(x.expr() + 1)?
            }
        };
        let launch = trace.take_launches(buffer_of(&y).as_slice())?.pop();
        launch.ok_or_else(|| error!("{self:?} has nothing to do"))
    }
}

fn arithmetic(cx: &mut Context, Load { workgroups, turns }: Load) -> Result<Tensor> {
    /// Of each thread in a turn.
    const STEPS: usize = 256;

    let [y] = (cx.dispatch(&ARITHMETIC))
        .constant("threads", THREADS)
        .constant("steps", STEPS)
        .uniform("turns", turns)
        .output("y", [THREADS], DataType::Float32)
        .products(&[workgroups, turns, THREADS, STEPS])
        .workgroups(workgroups)
        .run()?;
    Ok(y)
}

fn fragments(cx: &mut Context, Load { workgroups, turns }: Load) -> Result<Tensor> {
    /// Of each subgroup in a turn.
    const STEPS: usize = 16;

    let Some(Matrices { size, subgroup, .. }) = cx.capabilities.features.matrices() else {
        bail!(Unsupported, "the device has no cooperative matrices")
    };
    let subgroups = 4;
    let [y] = (cx.dispatch(&FRAGMENTS))
        .subgroups()
        .constant("fragment", size)
        .constant("threads", subgroups * subgroup)
        .constant("steps", STEPS)
        .uniform("turns", turns)
        .uniform("is_true", 1_u32)
        .output("y", [THREADS], DataType::Float32)
        .products(&[workgroups, turns, subgroups, STEPS, size.pow(3)])
        .workgroups(workgroups)
        .run()?;
    Ok(y)
}
