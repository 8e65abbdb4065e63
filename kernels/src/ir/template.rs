//! Shader templates and the values that they are given.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::Serialize;

use crate::types::DataType;

/// A compute shader as a Tera template of WGSL. Declare it as a `static`.
///
/// The declarations of its inputs, outputs and uniforms are added for it: see [`Dispatch`](crate::Dispatch).
pub struct Template {
    name: &'static str,
    pub(crate) source: &'static str,
    /// Built-in shaders prove their indices, and run without the checks that cost up to a third.
    pub(crate) is_builtin: bool,
    /// Of the source, worked out at compile time since every launch looks its shader up.
    hash: u64,
}

impl Template {
    /// A template that messages and plans call `name`.
    pub const fn new(name: &'static str, source: &'static str) -> Self {
        Self { name, source, is_builtin: false, hash: fnv1a(source.as_bytes()) }
    }

    pub(crate) const fn builtin(name: &'static str, source: &'static str) -> Self {
        Self { is_builtin: true, ..Self::new(name, source) }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.source, self.is_builtin) == (other.source, other.is_builtin)
    }
}

impl Eq for Template {}

impl Hash for Template {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.name).finish()
    }
}

const fn fnv1a(mut bytes: &[u8]) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325;
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        bytes = rest;
    }
    hash
}

/// The text of a file under `templates/wgsl`.
macro_rules! embed {
    ($($path:expr),+) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), env!("TEMPLATES"), "/wgsl/", $($path),+))
    };
}

/// The [`Template`] in `templates/wgsl/FAMILY/NAME.wgsl.tera`.
macro_rules! builtin {
    ($family:literal, $name:literal) => {
        $crate::ir::Template::builtin($name, $crate::ir::embed!($family, "/", $name, ".wgsl.tera"))
    };
}

pub(crate) use {builtin, embed};

/// The value of a template's variable: a `usize`, a `bool` or a `&'static str`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub(crate) Structure);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub(crate) enum Structure {
    Count(usize),
    Flag(bool),
    Text(&'static str),
}

impl From<usize> for Constant {
    fn from(count: usize) -> Self {
        Self(Structure::Count(count))
    }
}

impl From<bool> for Constant {
    fn from(flag: bool) -> Self {
        Self(Structure::Flag(flag))
    }
}

impl From<&'static str> for Constant {
    fn from(text: &'static str) -> Self {
        Self(Structure::Text(text))
    }
}

/// A number that reaches a shader at run time: an `f32`, an `i32`, or a `u32` or `usize` as `u32`.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    dtype: DataType,
    bits: u32,
    is_divisor: bool,
}

/// The name of a field of `uniforms`. The items of a list are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field(pub &'static str, pub Option<u16>);

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.map_or(Ok(()), |position| position.fmt(f))
    }
}

impl Uniform {
    /// A count for which the shader also gets `over_NAME(n)` and `modulo_NAME(n)`. Those are faster
    /// than `/` and `%`, and hold for every `n` but the largest.
    pub(crate) fn divisor(count: usize) -> Self {
        Self { is_divisor: true, ..count.into() }
    }

    pub(crate) fn is_divisor(self) -> bool {
        self.is_divisor
    }

    pub(crate) fn dtype(self) -> DataType {
        self.dtype
    }

    pub(crate) fn bits(self) -> u32 {
        self.bits
    }
}

impl From<f32> for Uniform {
    fn from(value: f32) -> Self {
        Self { dtype: DataType::Float32, ..value.to_bits().into() }
    }
}

impl From<i32> for Uniform {
    fn from(value: i32) -> Self {
        Self { dtype: DataType::Int32, ..(value as u32).into() }
    }
}

impl From<u32> for Uniform {
    fn from(bits: u32) -> Self {
        Self { dtype: DataType::Uint32, bits, is_divisor: false }
    }
}

impl From<usize> for Uniform {
    fn from(value: usize) -> Self {
        u32::try_from(value).unwrap_or(u32::MAX).into()
    }
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use rustc_hash::FxBuildHasher;

    use super::*;

    #[test]
    fn templates_are_hashed_by_their_text() {
        let hash = |source| FxBuildHasher.hash_one(Template::new("name", source));
        assert_eq!(hash("a + b"), hash(String::from("a + b").leak()));
        assert_ne!(hash("a + b"), hash("a - b"));
    }
}
