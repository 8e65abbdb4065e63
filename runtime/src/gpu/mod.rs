//! Everything that touches wgpu.

pub(crate) mod adapter;
mod buffer;
mod device;
mod headroom;
#[cfg(feature = "wgpu-31")]
pub mod interop;
mod pipeline;
mod sync;
mod threads;
mod timer;
mod transfer;
mod workspace;

pub(crate) use opweave_kernels::padded_size;

pub use self::adapter::{Adapter, AdapterKind};
pub(crate) use self::buffer::Buffer;
pub(crate) use self::device::Gpu;
pub use self::device::{Device, DeviceBuilder, Statistics};
pub(crate) use self::headroom::Claim;
pub(crate) use self::pipeline::Pipeline;
pub(crate) use self::sync::Wait;
pub(crate) use self::timer::Timer;
pub(crate) use self::workspace::{Arguments, Command, Growth, Job, Location, Workspace};
