//! How much a model may ask for.

use opweave_kernels::{Allowance, DataType, Error, Limit, Result};

/// How much a model may ask for. Each limit is checked before the memory or time is spent.
///
/// The defaults are above what real models need. A service that runs models from strangers
/// lowers them to what it can afford:
///
/// ```
/// let limits = opweave::Limits::new().tensor_bytes(256 << 20).gpu_bytes(2 << 30);
/// let builder = opweave::Session::builder().limits(limits);
/// ```
///
/// [`Error::limit`] tells which one a model has exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    nesting: usize,
    nodes: usize,
    rank: usize,
    tensor_bytes: u64,
    pub(crate) gpu_bytes: u64,
    pub(crate) host_elements: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            nesting: 32,
            nodes: 1 << 21,
            rank: 32,
            tensor_bytes: 8 << 30,
            gpu_bytes: 256 << 30,
            host_elements: 1 << 26,
        }
    }
}

impl Limits {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How deep graphs and function calls may nest, the main graph included: 32 by default.
    /// More than 64 counts as 64, which spares the stack.
    pub fn nesting(self, depth: usize) -> Self {
        Self { nesting: depth.min(64), ..self }
    }

    /// How many nodes a model may have once its functions are inlined: 2,097,152 by default.
    pub fn nodes(self, count: usize) -> Self {
        Self { nodes: count, ..self }
    }

    /// How many axes a weight, an input or a node's output may have: 32 by default.
    pub fn rank(self, axes: usize) -> Self {
        Self { rank: axes, ..self }
    }

    /// The size of a weight, an input, an output or a result stored on the GPU: 8 GiB by default.
    pub fn tensor_bytes(self, bytes: u64) -> Self {
        Self { tensor_bytes: bytes, ..self }
    }

    /// The GPU memory of one session, for weights, results and transfers: 256 GiB by default.
    pub fn gpu_bytes(self, bytes: u64) -> Self {
        Self { gpu_bytes: bytes, ..self }
    }

    /// How many elements the host may work on for one node: 67,108,864 by default. The host
    /// computes constants, and the types that no GPU has, such as `float64` and strings.
    pub fn host_elements(self, count: usize) -> Self {
        Self { host_elements: count, ..self }
    }

    /// What the host may spend on one node.
    pub(crate) fn allowance(&self) -> Allowance {
        Allowance::new(self.host_elements)
    }

    pub(crate) fn check_nesting(&self, depth: usize) -> Result<()> {
        let limit = self.nesting;
        check(depth <= limit, Limit::Nesting, || {
            format!(
                "graphs and functions are nested more than {limit} deep, which is the limit nesting"
            )
        })
    }

    pub(crate) fn check_nodes(&self, count: usize) -> Result<()> {
        let limit = self.nodes;
        check(count <= limit, Limit::Nodes, || {
            format!("the model has more than {limit} nodes, which is the limit nodes")
        })
    }

    pub(crate) fn check_rank(&self, shape: &[usize]) -> Result<()> {
        let (rank, limit) = (shape.len(), self.rank);
        check(rank <= limit, Limit::Rank, || {
            format!("{rank} axes exceed the limit rank of {limit}")
        })
    }

    /// Strings have no fixed size, and count as a byte each.
    pub(crate) fn check_size(&self, dtype: DataType, elements: usize) -> Result<()> {
        let bytes = (elements as u128 * dtype.bits().unwrap_or(8) as u128).div_ceil(8);
        let limit = self.tensor_bytes;
        check(bytes <= limit.into(), Limit::TensorBytes, || {
            format!(
                "a tensor of {elements} {dtype} elements is too large: {bytes} bytes exceed \
                 the limit tensor_bytes of {limit}"
            )
        })
    }

    /// Checks the rank and the size of a tensor that is stored whole.
    pub(crate) fn check_tensor(&self, dtype: DataType, shape: &[usize]) -> Result<()> {
        self.check_rank(shape)?;
        self.check_size(dtype, shape.iter().fold(1, |count, &size| count.saturating_mul(size)))
    }

    pub(crate) fn check_gpu_bytes(&self, bytes: u64) -> Result<()> {
        let limit = self.gpu_bytes;
        check(bytes <= limit, Limit::GpuBytes, || {
            format!(
                "the run needs too much GPU memory: {bytes} bytes exceed \
                 the limit gpu_bytes of {limit}"
            )
        })
    }
}

fn check(is_within: bool, limit: Limit, message: impl FnOnce() -> String) -> Result<()> {
    if is_within { Ok(()) } else { Err(Error::exceeding(limit, message())) }
}
