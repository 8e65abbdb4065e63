//! Splits a dispatch into its structure, which keys a shader, and its numbers.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Shader;
use super::Target;
use super::fused::Fused;
use super::shader::{BufferForm, Floats, Lanes, LeafForm, PortForm, PortKind};
use super::uniforms::Word;
use crate::host::{HostData, Scalar};
use crate::ir::{Action, BufferId, Formula, Leaf, Port, Role, Source, Transfer};
use crate::types::{DataType, Decision, Result, Run, ensure};

/// What a storage binding of a launch refers to.
#[derive(Clone, Debug, PartialEq)]
pub enum Binding {
    /// Data that the shader only reads.
    Read(Source),
    /// A buffer that it writes.
    Write(BufferId),
    /// The word in which it reports a failed check, as the check's number with all bits flipped.
    Status,
}

impl Binding {
    /// The buffer that the shader writes through it.
    pub fn written(&self) -> Option<BufferId> {
        if let Self::Write(buffer) = self { Some(*buffer) } else { None }
    }

    /// Its data, if that was computed while planning, and so is uploaded in every run.
    pub fn computed_data(&self) -> Option<&Arc<HostData>> {
        match self {
            Self::Read(Source::Host(data)) if data.weight_id().is_none() => Some(data),
            _ => None,
        }
    }
}

/// A dispatch that is ready for the GPU.
#[derive(Clone)]
pub struct Launch {
    /// Everything that the WGSL depends on.
    pub shader: Shader,
    /// The uniform buffer at binding 0. Its first word is the number of workgroups, which the
    /// shader expects in row-major order over x and y.
    pub uniforms: Vec<u32>,
    /// The storage buffers from binding 1 on. Each takes as many bindings as it has [pages](Shader::pages).
    pub bindings: SmallVec<[Binding; 6]>,
    /// The multiplications and additions of its matrix products.
    pub operations: u64,
    /// Which of several candidates it is.
    pub decision: Option<Decision>,
    /// If it runs several times in a row, the word of the uniforms that the runtime counts them in.
    /// The next word is their number, from 1 to [`MAX_REPETITIONS`](Self::MAX_REPETITIONS).
    pub counter: Option<usize>,
    /// The nodes whose work it does.
    pub nodes: SmallVec<[u32; 8]>,
    /// The positions of those nodes' steps.
    pub steps: SmallVec<[usize; 8]>,
    /// Of the copies among those, how many parts they have. Other launches write the other parts.
    pub copied_parts: usize,
}

impl Launch {
    /// A plan has room for the uniforms of so many.
    pub const MAX_REPETITIONS: usize = 64;

    pub(crate) fn new(
        Fused { mut invocation, steps, nodes, copied_parts }: Fused,
        target: Target,
    ) -> Result<Self> {
        let device = target.device;
        let shader = Shader {
            template: invocation.template,
            constants: std::mem::take(&mut invocation.constants),
            uniforms: invocation
                .uniforms
                .iter()
                .map(|(name, value)| (*name, value.dtype()))
                .collect(),
            divisors: (0..=u16::MAX)
                .zip(&invocation.uniforms)
                .filter_map(|(position, (_, value))| value.is_divisor().then_some(position))
                .collect(),
            buffers: SmallVec::new(),
            ports: Vec::with_capacity(invocation.ports.len()),
            has_checks: invocation.ports.iter().any(|port| port.formula.has_checks()),
            forwarding: invocation.forwarding,
            floats: Floats::of(&device.features),
            has_u64: device.features.u64,
            has_browser_subgroups: device.features.is_browser
                && device.features.subgroups.is_some(),
        };
        let (uniforms, bindings) = (Vec::with_capacity(64), SmallVec::new());
        let (operations, decision) = (invocation.operations, invocation.decision);
        let mut launch = Self {
            shader,
            uniforms,
            bindings,
            operations,
            decision,
            counter: None,
            copied_parts,
            nodes,
            steps,
        };
        invocation.ports.iter_mut().for_each(|port| launch.add_port(port));
        launch.shader.for_each_word(|word| {
            if Some(word) == invocation.counter.map(Word::Given) {
                launch.counter = Some(launch.uniforms.len());
            }
            launch.uniforms.push(word.value(&invocation));
        });
        launch.bindings.extend(launch.shader.has_checks.then_some(Binding::Status));

        let (name, count) = (launch.shader.name(), launch.bindings.len());
        let binding_limit = device.storage_buffers;
        ensure!(
            count <= binding_limit,
            Unsupported,
            "the shader {name} binds {count} buffers, and the device allows {binding_limit}"
        );
        launch.count_pages(target)?;
        Ok(launch)
    }

    /// How many workgroups it dispatches.
    pub fn workgroups(&self) -> u32 {
        self.uniforms[0]
    }

    /// Whether it is one of several [parts](Self::parts).
    pub fn is_part(&self) -> bool {
        self.workgroups() < self.uniforms[2]
    }

    /// So many launches, which each take a range of its workgroups. Its shader must be built in,
    /// since an author's may number its workgroups by itself.
    pub fn parts(&self, count: u32) -> impl Iterator<Item = Self> {
        let start = move |part: u32| {
            (u64::from(self.workgroups()) * u64::from(part) / u64::from(count)) as u32
        };
        (0..count).map(move |part| {
            let mut launch =
                Self { operations: self.operations / u64::from(count), ..self.clone() };
            launch.uniforms[..2].copy_from_slice(&[start(part + 1) - start(part), start(part)]);
            launch
        })
    }

    fn count_pages(&mut self, target: Target) -> Result<()> {
        for (form, binding) in self.shader.buffers.iter_mut().zip(&self.bindings) {
            form.pages = match binding {
                Binding::Read(source) => target.pages().of(source) as u32,
                Binding::Write(buffer) => target.pages().of_buffer(*buffer) as u32,
                Binding::Status => 1,
            };
        }
        let (count, device) = (self.shader.pages().sum::<usize>(), target.device);
        ensure!(
            count <= device.storage_buffers,
            OutOfMemory,
            "the tensors of a step are too large: they take {count} bindings of {} bytes, \
             and the device allows {} ({self})",
            device.binding_size,
            device.storage_buffers
        );
        Ok(())
    }

    /// Takes the structure of a port, and leaves its numbers.
    fn add_port(&mut self, Port { name, role, formula, elements, transfer }: &mut Port) {
        let transfer = match *transfer {
            Transfer::Octets if !is_aligned_f16(formula) => Transfer::Quads,
            transfer => transfer,
        };
        // The lanes past the end of a tensor hold anything, which must not fail a check.
        let exact = *elements % 4 != 0 && formula.has_checks();
        let mut leaves = SmallVec::with_capacity(formula.leaves.len());
        for instruction in &formula.instructions {
            let (Action::Load { leaf } | Action::Gather { leaf, .. }) = instruction.action else {
                continue;
            };
            let leaf = &formula.leaves[usize::from(leaf)];
            let lanes =
                if transfer.has_quads() && !exact { lanes(leaf, 4) } else { Lanes::Scattered };
            let gathered = matches!(instruction.action, Action::Gather { .. });
            let loads =
                if lanes == Lanes::Adjacent && !gathered { transfer } else { Transfer::Single };
            let buffer = (leaf.source != Source::Index)
                .then(|| self.bind(Binding::Read(leaf.source.clone()), leaf.dtype, loads));
            let rank = leaf.access.axes.len() as u8;
            let unit_stride = matches!(leaf.access.axes.last(), Some(Run { stride: 1, .. }));
            leaves.push(LeafForm { buffer, rank, unit_stride, lanes, gathered });
        }
        let kind = match *role {
            Role::Input { .. } => PortKind::Input,
            Role::Epilogue => PortKind::Epilogue,
            Role::Function { ref parameters } => {
                PortKind::Function { parameters: parameters.clone() }
            }
            Role::Output { buffer, in_place } => {
                let buffer = self.bind(Binding::Write(buffer), formula.dtype(), transfer);
                PortKind::Output { buffer, in_place }
            }
        };
        let (instructions, result) = (std::mem::take(&mut formula.instructions), formula.result);
        self.shader.ports.push(PortForm { name, kind, transfer, instructions, result, leaves });
    }

    fn bind(&mut self, binding: Binding, dtype: DataType, transfer: Transfer) -> u8 {
        // Storage that is read both as bytes and as words is bound once for each.
        let mut known = self.bindings.iter().zip(&self.shader.buffers);
        let is_same = |(bound, form): (&Binding, &BufferForm)| {
            *bound == binding && (form.dtype == dtype || form.writable)
        };
        let position = known.position(is_same).unwrap_or_else(|| {
            let writable = matches!(binding, Binding::Write(_));
            self.shader.buffers.push(BufferForm { dtype, writable, transfer, pages: 1 });
            self.bindings.push(binding);
            self.bindings.len() - 1
        });
        let form = &mut self.shader.buffers[position];
        form.transfer = form.transfer.max(transfer);
        position as u8
    }
}

/// How `width` elements from any index that is a multiple of that lie in a leaf's storage.
fn lanes(leaf: &Leaf, width: usize) -> Lanes {
    let Some((inner, outer)) = leaf.access.axes.split_last() else { return Lanes::Same };
    let stay_in_row = outer.is_empty() || inner.size % width == 0;
    let steps = outer.iter().map(|run| run.stride).chain([leaf.access.offset]);
    let aligned = steps.into_iter().all(|step| step % width as isize == 0);
    match inner.stride {
        0 if stay_in_row => Lanes::Same,
        1 if stay_in_row && aligned => Lanes::Adjacent,
        _ => Lanes::Scattered,
    }
}

fn is_aligned_f16(formula: &Formula) -> bool {
    let ([_], [leaf]) = (&formula.instructions[..], &formula.leaves[..]) else { return false };
    leaf.dtype == DataType::Float16 && lanes(leaf, 8) == Lanes::Adjacent
}

/// One line: the template, each operand's type, sizes and strides, and the workgroups.
impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::with_capacity(self.uniforms.len());
        self.shader.for_each_word(|word| words.push(word));
        let value = |word| {
            let found = words.iter().zip(&self.uniforms).find(|&(&own, _)| own == word);
            found.map_or(0, |(_, &bits)| bits)
        };

        write!(f, "{}", self.shader.name())?;
        for (position, &(name, dtype)) in self.shader.uniforms.iter().enumerate() {
            write!(f, " {name}={}", Scalar::from_bits(value(Word::Given(position)).into(), dtype))?;
        }
        for (port, form) in self.shader.ports.iter().enumerate() {
            let describe = |(leaf, form): (usize, &LeafForm)| {
                let dtype = self.shader.buffers[usize::from(form.buffer?)].dtype;
                let size = |axis| value(Word::Size { port, leaf, axis });
                let stride = |axis| value(Word::Stride { port, leaf, axis }) as i32;
                let (sizes, strides): (Vec<_>, Vec<_>) =
                    (0..form.rank.into()).map(|axis| (size(axis), stride(axis))).unzip();
                Some(format!("{dtype}{sizes:?} strides {strides:?}"))
            };
            let operands: Vec<_> = form.leaves.iter().enumerate().filter_map(describe).collect();
            match form.kind {
                PortKind::Input => write!(f, "; {} reads {}", form.name, operands.join(", "))?,
                PortKind::Output { .. } => {
                    let elements = value(Word::Last { port }) + 1;
                    write!(f, "; {} writes {}[{elements}]", form.name, form.dtype())?;
                    if !operands.is_empty() {
                        write!(f, " with {}", operands.join(", "))?;
                    }
                }
                PortKind::Epilogue | PortKind::Function { .. } => {}
            }
        }
        write!(f, "; {} workgroups", value(Word::PartWorkgroups))
    }
}
