//! The only layer that touches wgpu: adapters, buffers, pipelines and the queue.

pub(crate) mod adapter;
#[cfg(not(target_family = "wasm"))]
mod advice;
mod buffer;
mod builder;
mod connection;
mod device;
#[cfg(not(target_family = "wasm"))]
mod disk;
mod encoder;
mod environment;
mod features;
mod pipeline;
mod pipeline_cache;
mod proof;
mod queue;
mod statistics;
#[cfg(test)]
mod tests;
mod threads;
mod timer;
mod transfer;

pub use self::adapter::{Adapter, AdapterKind};
pub(crate) use self::buffer::{Buffer, Region, Usage};
pub use self::builder::DeviceBuilder;
pub(crate) use self::connection::Gpu;
pub use self::device::Device;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::disk::Store;
pub(crate) use self::encoder::{BoundCommand, Encoded, Encoder};
pub(crate) use self::pipeline::{BindGroup, BufferView, Pipeline};
pub(crate) use self::proof::PROOF_SIZE;
pub(crate) use self::queue::{Mapping, Submission, Wait};
pub use self::statistics::Statistics;
pub(crate) use self::threads::{Pending, THREADS, for_each_slow};
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::threads::{fill_spare_threads, on_spare_thread, side_by_side, try_each_slow};
pub(crate) use self::timer::Timer;
pub(crate) use self::transfer::Readback;
