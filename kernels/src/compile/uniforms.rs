//! The layout of a shader's uniform buffer, which its numbers and its WGSL both follow.

use super::inverse::Inverse;
use super::shader::Shader;
use crate::ir::Invocation;
use crate::types::DataType;

/// What a word of the uniforms holds. Ports, leaves, axes and literals are given by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Word {
    /// How many workgroups are dispatched. They are all of them, unless the launch is a part.
    PartWorkgroups,
    /// The number of the first of those.
    PartStart,
    Workgroups,
    /// A number that the kernel has passed.
    Given(usize),
    /// The index of a port's last element.
    Last {
        port: usize,
    },
    Offset {
        port: usize,
        leaf: usize,
    },
    Size {
        port: usize,
        leaf: usize,
        axis: usize,
    },
    Stride {
        port: usize,
        leaf: usize,
        axis: usize,
    },
    /// The low or the high 32 bits of a literal.
    Literal {
        port: usize,
        literal: usize,
        dtype: DataType,
        is_high: bool,
    },
    /// The bits of infinity, which fast math lets a compiler drop from wherever it can see them.
    Infinity,
    /// The two words of a divisor's [`Inverse`].
    Factor(Divisor),
    Steps(Divisor),
}

/// A word that the shader divides by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Divisor {
    Given(usize),
    Size { port: usize, leaf: usize, axis: usize },
}

impl Divisor {
    pub fn word(self) -> Word {
        match self {
            Self::Given(position) => Word::Given(position),
            Self::Size { port, leaf, axis } => Word::Size { port, leaf, axis },
        }
    }
}

impl Shader {
    /// Visits the words of the uniforms in order.
    pub(super) fn for_each_word(&self, mut visit: impl FnMut(Word)) {
        [Word::PartWorkgroups, Word::PartStart, Word::Workgroups].into_iter().for_each(&mut visit);
        (0..self.uniforms.len()).for_each(|position| visit(Word::Given(position)));
        for (port, form) in self.ports.iter().enumerate() {
            visit(Word::Last { port });
            for (leaf, form) in form.leaves.iter().enumerate() {
                visit(Word::Offset { port, leaf });
                for axis in 0..form.rank.into() {
                    visit(Word::Size { port, leaf, axis });
                    visit(Word::Stride { port, leaf, axis });
                }
            }
            for (literal, dtype) in form.literals().enumerate() {
                visit(Word::Literal { port, literal, dtype, is_high: false });
                if dtype.bits() == Some(64) {
                    visit(Word::Literal { port, literal, dtype, is_high: true });
                }
            }
        }
        visit(Word::Infinity);
        for divisor in self.all_divisors().filter(|_| self.has_u64) {
            visit(Word::Factor(divisor));
            visit(Word::Steps(divisor));
        }
    }

    /// Those that the kernel has passed, and the sizes of the leaves' inner axes.
    pub(super) fn all_divisors(&self) -> impl Iterator<Item = Divisor> {
        let sizes = self.ports.iter().enumerate().flat_map(|(port, form)| {
            form.leaves.iter().enumerate().flat_map(move |(leaf, form)| {
                (1..form.rank.into()).map(move |axis| Divisor::Size { port, leaf, axis })
            })
        });
        self.divisors.iter().map(|&position| Divisor::Given(position.into())).chain(sizes)
    }
}

impl Word {
    /// Its value for the `invocation` that the shader was made of.
    pub fn value(self, invocation: &Invocation) -> u32 {
        let formula = |port: usize| &invocation.ports[port].formula;
        let access = |port, leaf: usize| &formula(port).leaves[leaf].access;
        match self {
            Self::PartWorkgroups | Self::Workgroups => invocation.workgroups as u32,
            Self::PartStart => 0,
            Self::Given(position) => invocation.uniforms[position].1.bits(),
            Self::Last { port } => invocation.ports[port].elements.saturating_sub(1) as u32,
            Self::Offset { port, leaf } => access(port, leaf).offset as u32,
            Self::Size { port, leaf, axis } => access(port, leaf).axes[axis].size as u32,
            // Negative strides work because the shader's arithmetic wraps.
            Self::Stride { port, leaf, axis } => access(port, leaf).axes[axis].stride as u32,
            Self::Literal { port, literal, dtype, is_high } => {
                let bits = formula(port).literals[literal].to_bits(dtype.in_shader());
                (if is_high { bits >> 32 } else { bits }) as u32
            }
            Self::Infinity => f32::INFINITY.to_bits(),
            Self::Factor(divisor) => Inverse::of(divisor.word().value(invocation)).factor,
            Self::Steps(divisor) => Inverse::of(divisor.word().value(invocation)).steps(),
        }
    }

    /// Its name as a field of `uniforms`.
    pub fn name(self, shader: &Shader) -> String {
        let name = |port: usize| shader.ports[port].name;
        match self {
            Self::PartWorkgroups => "part_workgroups".into(),
            Self::PartStart => "part_first_workgroup".into(),
            Self::Workgroups => "workgroups".into(),
            Self::Given(position) => shader.uniforms[position].0.to_string(),
            Self::Last { port } => format!("{}_last", name(port)),
            Self::Offset { port, leaf } => format!("{}_leaf{leaf}_offset", name(port)),
            Self::Size { port, leaf, axis } => format!("{}_leaf{leaf}_size{axis}", name(port)),
            Self::Stride { port, leaf, axis } => format!("{}_leaf{leaf}_stride{axis}", name(port)),
            Self::Literal { port, literal, is_high, .. } => {
                format!("{}_literal{literal}{}", name(port), if is_high { "_high" } else { "" })
            }
            Self::Infinity => "infinity_bits".into(),
            Self::Factor(divisor) => divisor.word().name(shader) + "_inverse_factor",
            Self::Steps(divisor) => divisor.word().name(shader) + "_inverse_steps",
        }
    }

    /// The type of that field.
    pub fn dtype(self, shader: &Shader) -> DataType {
        match self {
            Self::Given(position) => shader.uniforms[position].1,
            Self::Literal { dtype, .. } if dtype != DataType::Bool && dtype.bits() != Some(64) => {
                dtype.in_shader()
            }
            _ => DataType::Uint32,
        }
    }
}
