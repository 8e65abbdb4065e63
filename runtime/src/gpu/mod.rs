//! Everything that touches wgpu.

pub(crate) mod adapter;
pub(crate) mod buffer;
mod device;
mod pipeline;
pub(crate) mod sync;
pub(crate) mod threads;
mod timer;
pub(crate) mod transfer;

pub(crate) use opweave_kernels::padded_size;

pub use self::adapter::{Adapter, AdapterKind};
pub(crate) use self::buffer::Buffer;
pub(crate) use self::device::Gpu;
pub use self::device::{Device, DeviceBuilder, Statistics};
pub(crate) use self::pipeline::Pipeline;
pub(crate) use self::sync::Wait;
pub(crate) use self::timer::Timer;
