//! Where a tensor's data lives.

use opweave_macros::Named;

/// Where a tensor's data lives, named and numbered as in onnxruntime-web.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Named)]
#[non_exhaustive]
pub enum DataLocation {
    /// Nowhere: the tensor was disposed of.
    None = 0,
    /// Host memory.
    Cpu = 1,
    /// Host memory that the GPU can read directly.
    CpuPinned = 2,
    /// A GPU texture.
    Texture = 3,
    /// A GPU buffer.
    GpuBuffer = 4,
    /// A WebNN tensor.
    MlTensor = 5,
}
