//! `OrtAllocator`: a table of functions, which is ours or the program's own.

use std::ffi::{c_char, c_void};
use std::ptr::{self, NonNull};

use ort_sys::{OrtAllocator, OrtErrorCode};

use super::info::MemoryInfo;
use crate::boundary::{FromC, IntoC, Opaque, Result, Status, c_string, invalid};

type Free = unsafe extern "system" fn(*mut OrtAllocator, *mut c_void);

/// A program's own table may be of an older version, so only its first three functions are read.
#[derive(Clone, Copy)]
pub struct Allocator {
    table: NonNull<OrtAllocator>,
    /// Kept apart, so that memory from ours can be freed after they have been released.
    free: Free,
}

// SAFETY: ONNX Runtime, too, calls an allocator on any thread.
unsafe impl Send for Allocator {}
// SAFETY: and on several at once.
unsafe impl Sync for Allocator {}

impl FromC<*mut OrtAllocator> for Allocator {
    unsafe fn from_c(wire: *mut OrtAllocator) -> Result<Self> {
        let table = NonNull::new(wire).ok_or_else(|| invalid!("it is null"))?;
        // SAFETY: it points to a table.
        let free = unsafe { (*wire).Free }.ok_or_else(|| lacks("Free"))?;
        Ok(Self { table, free })
    }
}

impl FromC<*const OrtAllocator> for Allocator {
    unsafe fn from_c(wire: *const OrtAllocator) -> Result<Self> {
        // SAFETY: the same contract.
        unsafe { Self::from_c(wire.cast_mut()) }
    }
}

impl IntoC<*mut OrtAllocator> for Allocator {
    fn into_c(self) -> Result<*mut OrtAllocator> {
        Ok(self.table())
    }
}

impl Allocator {
    pub(super) fn new(table: NonNull<OrtAllocator>, free: Free) -> Self {
        Self { table, free }
    }

    pub(super) fn table(self) -> *mut OrtAllocator {
        self.table.as_ptr()
    }

    /// Null for no bytes.
    pub fn allocate(self, bytes: usize) -> Result<*mut c_void> {
        if bytes == 0 {
            return Ok(ptr::null_mut());
        }
        let table = self.table();
        // SAFETY: the table is alive, and this is how it is called.
        let start = unsafe { (*table).Alloc.ok_or_else(|| lacks("Alloc"))?(table, bytes) };
        if start.is_null() {
            let message = format_args!("the allocator has no {bytes} bytes to give");
            return Err(Status::new(OrtErrorCode::ORT_FAIL, message));
        }
        Ok(start)
    }

    /// `start` is null, or came from this allocator.
    pub fn free(self, start: *mut c_void) {
        if !start.is_null() {
            // SAFETY: this is how it is called.
            unsafe { (self.free)(self.table(), start) };
        }
    }

    /// It lives as long as the allocator.
    pub fn info<'a>(self) -> Result<&'a MemoryInfo> {
        let table = self.table();
        // SAFETY: the table is alive, and what it gives is under the same contract as an argument.
        let info = unsafe { FromC::from_c((*table).Info.ok_or_else(|| lacks("Info"))?(table)) };
        info.map_err(|status: Status| status.within("the allocator's memory info"))
    }

    /// A copy of `elements` for the caller to free, or null for none.
    pub fn copy<T: Copy>(self, elements: &[T]) -> Result<*mut T> {
        let start = self.allocate(size_of_val(elements))?.cast::<T>();
        if !elements.is_empty() {
            // SAFETY: there is room for them, and an allocator aligns like `malloc`.
            unsafe { start.copy_from_nonoverlapping(elements.as_ptr(), elements.len()) };
        }
        Ok(start)
    }

    /// An array of `objects`, which the caller releases one by one.
    pub fn give<Raw, T: Opaque<Raw>>(self, objects: Vec<Box<T>>) -> Result<*mut *mut Raw> {
        let array = self.copy(&vec![ptr::null_mut::<Raw>(); objects.len()])?;
        for (index, object) in objects.into_iter().enumerate() {
            // SAFETY: it has room for each.
            unsafe { array.add(index).write(object.into_c()?) };
        }
        Ok(array)
    }

    /// A copy of `text` for the caller to free.
    pub fn string(self, text: &str) -> Result<*mut c_char> {
        self.copy(c_string(text).as_bytes_with_nul()).map(<*mut u8>::cast)
    }

    /// An array of copies, which the caller frees one by one.
    pub fn strings(self, texts: &[&str]) -> Result<*mut *mut c_char> {
        let mut copies = Vec::new();
        let copied = texts.iter().try_for_each(|text| self.string(text).map(|it| copies.push(it)));
        let array = copied.and_then(|()| self.copy(&copies));
        array.inspect_err(|_| copies.iter().for_each(|copy| self.free(copy.cast())))
    }
}

fn lacks(function: &str) -> Status {
    invalid!("the allocator has no function {function}")
}
