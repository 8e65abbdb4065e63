//! What steps are compiled for.

use super::Pages;
use crate::ir::BufferSpec;
use crate::types::Capabilities;

/// A device, and the buffers that the steps of a trace name.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub device: &'a Capabilities,
    pub buffers: &'a [BufferSpec],
}

impl<'a> Target<'a> {
    pub fn pages(self) -> Pages<'a> {
        Pages::new(self.buffers, self.device.binding_size)
    }
}
