//! Where values lie: kinds of memory, allocators, and blocks on the host.
//!
//! A GPU's buffers have no address. So whatever gives out an address of "GPU memory" gives one of
//! *managed* memory, which is on the host, and which runs copy to and from the GPU.

mod allocator;
mod block;
mod builtin;
mod info;

pub use self::allocator::Allocator;
pub use self::block::Block;
pub use self::builtin::{BuiltinAllocator, is_managed};
pub use self::info::MemoryInfo;
