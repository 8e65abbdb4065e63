//! Element types.

use opweave_macros::Named;

/// The type of a tensor's elements, numbered as in ONNX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Named)]
#[named(case = "lowercase")]
#[non_exhaustive]
pub enum DataType {
    /// No type. No tensor has it.
    #[named(sentinel)]
    Undefined = 0,
    /// IEEE 754 single precision.
    Float32 = 1,
    /// Unsigned, 8 bits.
    Uint8 = 2,
    /// Signed, 8 bits.
    Int8 = 3,
    /// Unsigned, 16 bits.
    Uint16 = 4,
    /// Signed, 16 bits.
    Int16 = 5,
    /// Signed, 32 bits.
    Int32 = 6,
    /// Signed, 64 bits.
    Int64 = 7,
    /// UTF-8 text.
    String = 8,
    /// One byte, 0 or 1.
    Bool = 9,
    /// IEEE 754 half precision.
    Float16 = 10,
    /// IEEE 754 double precision.
    Float64 = 11,
    /// Unsigned, 32 bits.
    Uint32 = 12,
    /// Unsigned, 64 bits.
    Uint64 = 13,
    /// A pair of `float32`.
    Complex64 = 14,
    /// A pair of `float64`.
    Complex128 = 15,
    /// The upper half of a `float32`.
    Bfloat16 = 16,
    /// 4 exponent and 3 mantissa bits, with NaN but no infinity.
    Float8E4M3Fn = 17,
    /// 4 exponent and 3 mantissa bits, with NaN in place of negative zero.
    Float8E4M3Fnuz = 18,
    /// 5 exponent and 2 mantissa bits, with NaN and infinity.
    Float8E5M2 = 19,
    /// 5 exponent and 2 mantissa bits, with NaN in place of negative zero.
    Float8E5M2Fnuz = 20,
    /// Unsigned, 4 bits.
    Uint4 = 21,
    /// Signed, 4 bits.
    Int4 = 22,
    /// 2 exponent bits and 1 mantissa bit, always finite.
    Float4E2M1 = 23,
    /// A power of two, or NaN.
    Float8E8M0 = 24,
    /// Unsigned, 2 bits.
    Uint2 = 25,
    /// Signed, 2 bits.
    Int2 = 26,
    /// 2 exponent and 3 mantissa bits, always finite.
    Float6E2M3 = 27,
    /// 3 exponent and 2 mantissa bits, always finite.
    Float6E3M2 = 28,
}

/// What a type's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Float,
    Signed,
    Unsigned,
    Bool,
    Text,
    /// Can be moved, but not computed with.
    Opaque,
}

impl DataType {
    /// The width of one element, or `None` for strings.
    pub const fn bits(self) -> Option<usize> {
        use DataType::*;
        Some(match self {
            Undefined | String => return None,
            Uint2 | Int2 => 2,
            Uint4 | Int4 | Float4E2M1 => 4,
            Float6E2M3 | Float6E3M2 => 6,
            Bool | Uint8 | Int8 => 8,
            Float8E4M3Fn | Float8E4M3Fnuz | Float8E5M2 | Float8E5M2Fnuz | Float8E8M0 => 8,
            Uint16 | Int16 | Float16 | Bfloat16 => 16,
            Uint32 | Int32 | Float32 => 32,
            Uint64 | Int64 | Float64 | Complex64 => 64,
            Complex128 => 128,
        })
    }

    /// The bytes that `elements` packed elements take, rounded up.
    ///
    /// `None` for strings, and for a size that overflows `usize`.
    pub fn size_in_bytes(self, elements: usize) -> Option<usize> {
        let bits = self.bits()? as u128 * elements as u128;
        bits.div_ceil(8).try_into().ok()
    }

    /// Whether an input or an output of this type can live in a GPU buffer.
    pub const fn fits_gpu_buffer(self) -> bool {
        !matches!(self.kind(), Kind::Text | Kind::Opaque) && !matches!(self, Self::Float64)
    }

    /// Whether WebNN's `MLTensor` takes this type.
    pub const fn fits_ml_tensor(self) -> bool {
        use DataType::*;
        matches!(
            self,
            Float32
                | Float16
                | Int32
                | Int64
                | Uint32
                | Uint64
                | Int8
                | Uint8
                | Bool
                | Uint4
                | Int4
        )
    }

    /// Whether this is a real floating-point type of any width.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether this is a signed or an unsigned integer type of any width.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether expressions can work on this type. The others can only be viewed and copied.
    pub(crate) const fn is_computable(self) -> bool {
        !matches!(self.kind(), Kind::Opaque)
    }

    pub(crate) const fn kind(self) -> Kind {
        use DataType::*;
        match self {
            Int2 | Int4 | Int8 | Int16 | Int32 | Int64 => Kind::Signed,
            Uint2 | Uint4 | Uint8 | Uint16 | Uint32 | Uint64 => Kind::Unsigned,
            Bool => Kind::Bool,
            String => Kind::Text,
            Undefined | Complex64 | Complex128 => Kind::Opaque,
            _ => Kind::Float,
        }
    }

    /// Whether this is a floating-point type of fewer than 32 bits.
    pub(crate) const fn is_narrow_float(self) -> bool {
        self.is_float() && matches!(self.bits(), Some(..32))
    }

    /// The type that arithmetic on this one is carried out in: `float32` for the narrow floats.
    pub(crate) const fn widened(self) -> Self {
        match self {
            Self::Float64 => self,
            _ if self.is_float() => Self::Float32,
            _ => self,
        }
    }

    /// The 64-bit integer type that holds every value of this integer type.
    pub(crate) const fn widest_integer(self) -> Self {
        if matches!(self.kind(), Kind::Unsigned) { Self::Uint64 } else { Self::Int64 }
    }

    /// The type that holds a value of this one in a shader's variables.
    pub(crate) const fn in_shader(self) -> Self {
        match self.kind() {
            _ if matches!(self.bits(), Some(64)) => self,
            Kind::Float => Self::Float32,
            Kind::Signed => Self::Int32,
            Kind::Unsigned => Self::Uint32,
            _ => self,
        }
    }
}
