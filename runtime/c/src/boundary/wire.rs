//! What really crosses the boundary, for each type in the declarations of `ort-sys`.

use std::ffi::{CString, c_int};

use ort_sys::*;

/// A type in a C signature.
///
/// # Safety
///
/// `Wire` is passed and laid out like `Self`, and is valid for every value that C may give.
pub unsafe trait Declared {
    type Wire;
}

macro_rules! declare {
    ($($declared:ty),+ => $wire:ty) => {$(
        // SAFETY: see each use.
        unsafe impl Declared for $declared {
            type Wire = $wire;
        }
    )+};
}

// These are their own wire types.
declare!((), bool, c_int, i64, u32, u64, usize, OrtStatusPtr, RunAsyncCallbackFn => Self);

// C may pass any number for an enum, and null for a function. Rust's types allow neither.
declare!(OrtLoggingFunction => Option<Self>);
declare!(
    ExecutionMode,
    GraphOptimizationLevel,
    ONNXTensorElementDataType,
    ONNXType,
    OrtAllocatorType,
    OrtDeviceMemoryType,
    OrtErrorCode,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDeviceType,
    OrtLoggingLevel,
    OrtMemType,
    OrtMemoryInfoDeviceType
    => c_int
);

// SAFETY: it is its own wire type.
unsafe impl<T> Declared for *const T {
    type Wire = Self;
}

// SAFETY: it is its own wire type.
unsafe impl<T> Declared for *mut T {
    type Wire = Self;
}

/// A wire type that can be null.
pub trait Nullable {
    fn is_null(&self) -> bool;
}

impl<T> Nullable for *const T {
    fn is_null(&self) -> bool {
        self.addr() == 0
    }
}

impl<T> Nullable for *mut T {
    fn is_null(&self) -> bool {
        self.addr() == 0
    }
}

/// A type that C knows only by pointers to `Raw`.
pub trait Opaque<Raw> {}

/// The text up to any zero, which is all that C would see of it.
pub fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
