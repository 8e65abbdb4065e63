//! Bytes on the host that C can point to.

use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, slice};

use super::allocator::Allocator;
use crate::boundary::{Result, require};

/// Clones share the bytes, which never move.
#[derive(Clone)]
pub struct Block(Arc<Bytes>);

struct Bytes {
    start: *mut u8,
    len: usize,
    owner: Owner,
}

enum Owner {
    Program,
    Allocator(Allocator),
    Rust { _bytes: Vec<u8> },
}

// SAFETY: as with ONNX Runtime, the program must not write to a tensor that a run is using.
unsafe impl Send for Bytes {}
// SAFETY: the same.
unsafe impl Sync for Bytes {}

impl Block {
    fn new(start: *mut u8, len: usize, owner: Owner) -> Self {
        Self(Arc::new(Bytes { start, len, owner }))
    }

    /// The program's own bytes, which it keeps alive, unless it leaves them to a `deleter`.
    pub fn of_program(start: *mut c_void, len: usize, deleter: Option<Allocator>) -> Result<Self> {
        require!(len == 0 || !start.is_null(), "the data is null");
        Ok(Self::new(start.cast(), len, deleter.map_or(Owner::Program, Owner::Allocator)))
    }

    pub fn zeros(allocator: Allocator, len: usize) -> Result<Self> {
        let start = allocator.allocate(len)?.cast::<u8>();
        // SAFETY: it has `len` bytes.
        unsafe { start.write_bytes(0, len) };
        Ok(Self::new(start, len, Owner::Allocator(allocator)))
    }

    pub fn start(&self) -> *mut c_void {
        self.0.start.cast()
    }

    /// Replaces all its bytes.
    pub fn overwrite(&self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.0.len);
        // SAFETY: both have that length, and nothing else uses a tensor that is being written.
        unsafe { self.0.start.copy_from(bytes.as_ptr(), bytes.len()) };
    }
}

impl From<Vec<u8>> for Block {
    fn from(mut bytes: Vec<u8>) -> Self {
        let start = if bytes.is_empty() { ptr::null_mut() } else { bytes.as_mut_ptr() };
        Self::new(start, bytes.len(), Owner::Rust { _bytes: bytes })
    }
}

impl AsRef<[u8]> for Block {
    fn as_ref(&self) -> &[u8] {
        match *self.0 {
            Bytes { len: 0, .. } => &[],
            // SAFETY: its owner keeps `len` bytes there, and they do not change while they are read.
            Bytes { start, len, .. } => unsafe { slice::from_raw_parts(start, len) },
        }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        if let Owner::Allocator(allocator) = self.owner {
            allocator.free(self.start.cast());
        }
    }
}
