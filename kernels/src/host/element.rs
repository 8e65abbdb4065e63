//! The Rust types that are tensor elements.

use half::{bf16, f16};

use crate::types::DataType;

/// A Rust type that is laid out like one of the [`DataType`]s.
pub trait Element: sealed::Sealed + Send + Sync + std::fmt::Debug {
    /// The matching data type.
    const DTYPE: DataType;
}

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),* $(,)?) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DataType = DataType::$dtype;
        }
    )*};
}

elements! {
    bool => Bool,
    f16 => Float16, bf16 => Bfloat16, f32 => Float32, f64 => Float64,
    i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64,
    u8 => Uint8, u16 => Uint16, u32 => Uint32, u64 => Uint64,
}
