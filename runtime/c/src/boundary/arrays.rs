//! Arrays, whose length is another argument of the same call.
//!
//! Their methods must be given that argument and no larger number.

use std::ffi::{c_char, c_void};
use std::slice;

use super::arguments::FromC;
use super::status::{Result, require};

/// Elements to read. An empty array may be null.
pub struct Array<T>(*const T);

/// An array of strings.
pub type Names = Array<*const c_char>;

impl<T> FromC<*const T> for Array<T> {
    unsafe fn from_c(wire: *const T) -> Result<Self> {
        Ok(Self(wire))
    }
}

impl<T> FromC<*mut T> for Array<T> {
    unsafe fn from_c(wire: *mut T) -> Result<Self> {
        Ok(Self(wire))
    }
}

impl FromC<*const c_void> for Array<u8> {
    unsafe fn from_c(wire: *const c_void) -> Result<Self> {
        Ok(Self(wire.cast()))
    }
}

impl<T> Array<T> {
    pub fn slice(&self, len: usize) -> Result<&[T]> {
        if len == 0 {
            return Ok(&[]);
        }
        check(self.0, len)?;
        // SAFETY: the caller has `len` elements there.
        Ok(unsafe { slice::from_raw_parts(self.0, len) })
    }

    /// Each element, converted like an argument.
    pub fn each<Item: FromC<T>>(&self, len: usize) -> Result<Vec<Item>>
    where
        T: Copy,
    {
        let convert = |(index, &wire)| {
            // SAFETY: an element is under the same contract as an argument.
            let item = unsafe { Item::from_c(wire) };
            item.map_err(|status| status.within(format_args!("element {index} of an array")))
        };
        self.slice(len)?.iter().enumerate().map(convert).collect()
    }
}

/// Room for elements, which need not be initialized. Room for none may be null.
pub struct Buffer<T>(*mut T);

impl<T> FromC<*mut T> for Buffer<T> {
    unsafe fn from_c(wire: *mut T) -> Result<Self> {
        Ok(Self(wire))
    }
}

impl FromC<*mut c_void> for Buffer<u8> {
    unsafe fn from_c(wire: *mut c_void) -> Result<Self> {
        Ok(Self(wire.cast()))
    }
}

impl<T: Copy> Buffer<T> {
    /// Puts `elements` at its start, if its `capacity` suffices.
    pub fn write(&self, capacity: usize, elements: &[T]) -> Result<()> {
        let len = elements.len();
        require!(len <= capacity, "the buffer has room for {capacity} elements, and needs {len}");
        if len > 0 {
            check(self.0, len)?;
            // SAFETY: the caller has room for `capacity` elements there.
            unsafe { self.0.copy_from(elements.as_ptr(), len) };
        }
        Ok(())
    }

    /// For an array that the caller has filled, and gets back.
    pub fn given(&self) -> Array<T> {
        Array(self.0)
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0
    }
}

fn check<T>(start: *const T, len: usize) -> Result<()> {
    require!(!start.is_null(), "an array of {len} elements is null");
    require!(start.is_aligned(), "an array is not aligned for its elements");
    require!(std::alloc::Layout::array::<T>(len).is_ok(), "no array has {len} elements");
    Ok(())
}
