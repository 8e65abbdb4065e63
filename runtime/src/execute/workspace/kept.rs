//! A buffer that is kept between jobs.

use opweave_kernels::{Error, Result, error};

use crate::gpu::{Buffer, Gpu, Usage};

#[derive(Clone, Default)]
pub(super) struct Kept(Option<Buffer>);

impl Kept {
    pub fn size(&self) -> u64 {
        self.0.as_ref().map_or(0, Buffer::size)
    }

    /// Makes it at least so large, and tells whether that has replaced a buffer.
    pub fn reserve(&mut self, gpu: &Gpu, size: u64, usage: Usage) -> bool {
        if self.size() >= size {
            return false;
        }
        let is_replaced = self.0.take().is_some();
        self.0 = Some(Buffer::new(gpu, size, usage));
        is_replaced
    }

    pub fn get(&self) -> Result<&Buffer> {
        self.0.as_ref().ok_or_else(missing_buffer)
    }

    pub fn take(&mut self) -> Result<Buffer> {
        self.0.take().ok_or_else(missing_buffer)
    }
}

impl From<Buffer> for Kept {
    fn from(buffer: Buffer) -> Self {
        Self(Some(buffer))
    }
}

pub(super) fn missing_buffer() -> Error {
    error!(Device, "a plan refers to a buffer that does not exist")
}
