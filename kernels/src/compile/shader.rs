//! The structure of a dispatch, which keys its pipeline.

use serde::Serialize;
use smallvec::SmallVec;

use crate::ir::{Action, Constant, Field, Forwarding, Instruction, Register, Template, Transfer};
use crate::types::{DataType, Features};

/// Everything that a shader's text depends on, and no size, stride or literal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    pub(crate) template: &'static Template,
    pub(crate) constants: Vec<(&'static str, Constant)>,
    pub(crate) uniforms: Vec<(Field, DataType)>,
    /// The positions of those that are divisors.
    pub(crate) divisors: SmallVec<[u16; 8]>,
    pub(crate) buffers: SmallVec<[BufferForm; 8]>,
    pub(crate) ports: Vec<PortForm>,
    pub(crate) has_checks: bool,
    pub(crate) forwarding: Option<Forwarding>,
    pub(crate) floats: Floats,
    pub(crate) has_u64: bool,
    /// A browser wants subgroups enabled, which naga refuses.
    pub(crate) has_browser_subgroups: bool,
}

impl Shader {
    /// The template's name.
    pub fn name(&self) -> &'static str {
        self.template.name()
    }

    /// How many bindings in a row each of its launch's [`bindings`](super::Launch::bindings) takes.
    pub fn pages(&self) -> impl Iterator<Item = usize> {
        let buffers = self.buffers.iter().map(|buffer| buffer.pages as usize);
        buffers.chain(self.has_checks.then_some(1))
    }

    /// Whether it writes through each of those.
    pub fn writes(&self) -> impl Iterator<Item = bool> {
        self.buffers.iter().map(|buffer| buffer.writable).chain(self.has_checks.then_some(true))
    }

    /// Whether the shader never indexes out of bounds, reads unset memory or loops for ever.
    pub fn is_trusted(&self) -> bool {
        self.template.is_builtin
    }
}

/// What a shader may rely on in its arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Floats {
    pub has_f16: bool,
    /// Whether WGSL's own `f16` is there, and rounds to nearest.
    pub converts_f16: bool,
    pub fuses_fma: bool,
}

impl Floats {
    pub fn of(&Features { f16, rounds_to_nearest, fuses_fma, .. }: &Features) -> Self {
        Self { has_f16: f16, converts_f16: f16 && rounds_to_nearest, fuses_fma }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BufferForm {
    pub dtype: DataType,
    pub writable: bool,
    pub transfer: Transfer,
    /// The bindings that it takes.
    pub pages: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PortForm {
    pub name: &'static str,
    pub kind: PortKind,
    pub transfer: Transfer,
    pub instructions: SmallVec<[Instruction; 6]>,
    pub result: Register,
    pub leaves: SmallVec<[LeafForm; 4]>,
}

impl PortForm {
    pub fn dtype(&self) -> DataType {
        self.instructions[usize::from(self.result)].dtype
    }

    /// The types of the literals, in order.
    pub fn literals(&self) -> impl Iterator<Item = DataType> {
        let is_literal = |step: &&Instruction| matches!(step.action, Action::Literal(_));
        self.instructions.iter().filter(is_literal).map(|step| step.dtype)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PortKind {
    Input,
    Output { buffer: u8, in_place: bool },
    Epilogue,
    Function { parameters: SmallVec<[DataType; 4]> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct LeafForm {
    /// None for an index, which is its own place.
    pub buffer: Option<u8>,
    pub rank: u8,
    pub unit_stride: bool,
    pub lanes: Lanes,
    /// Whether the formula adds to the place before it loads.
    pub gathered: bool,
}

/// Where four consecutive elements of a leaf lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Lanes {
    Same,
    /// Side by side, and aligned.
    Adjacent,
    Scattered,
}
