//! What a kernel records its work in.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rewindable::Rewindable;
use super::tensor::Loan;
use super::{Expr, Tensor};
use crate::compile::{Pages, Target};
use crate::host::{Allowance, HostData, Threads};
use crate::ir::{BufferId, BufferSpec, Check, Formula, Source, Step, Work};
use crate::types::{Capabilities, DataType, FreeSizes, Layout, Result, Shape, ensure, row_major};

/// Records the work of a kernel. Nothing runs yet: steps are fused and dispatched later.
///
/// A kernel must be a pure function of its arguments. It is called again for each new set of
/// shapes, and from the top after it has asked for a value that only the GPU knows.
pub struct Context {
    pub(crate) capabilities: Capabilities,
    primitives: &'static Primitives,
    /// The most elements that are computed on the host when all operands are known.
    pub(crate) host_limit: usize,
    pub(crate) steps: Vec<Step>,
    pub(crate) buffers: Rewindable<BufferSpec>,
    pub(crate) checks: Rewindable<Check>,
    /// Host copies of the buffers that kernels have asked for.
    pub(crate) mirrors: FxHashMap<BufferId, Arc<HostData>>,
    /// The buffer without which the current kernel cannot go on.
    pub(crate) demand: Option<BufferId>,
    /// The sizes of the inputs that may be others in the next run.
    pub(crate) free_sizes: FreeSizes,
    /// What the host may still spend.
    pub(crate) allowance: Allowance,
    /// Those that share its large computations.
    pub(crate) threads: Threads,
    /// Whether the current kernel has read a large weight, or a value that was supplied to it.
    pub(crate) has_read_data: bool,
    /// Whether a kernel has computed on the host what no later run may reuse.
    pub(crate) is_for_one_run: bool,
    /// The call of an author's kernel that is under way.
    pub(super) loan: Option<Loan>,
    pub(crate) node: u32,
    /// Tells apart the calls of a node that is in a loop.
    pub(crate) round: u64,
    pub(crate) output_count: usize,
}

/// The primitives that a context offers as methods. They are themselves written with a context,
/// so whoever makes one supplies them.
pub(crate) struct Primitives {
    pub sum: fn(&mut Context, &Expr, &[i64]) -> Result<Tensor>,
    pub max: fn(&mut Context, &Expr, &[i64]) -> Result<Tensor>,
    pub matmul: fn(&mut Context, &Tensor, &Tensor) -> Result<Tensor>,
}

impl Context {
    /// Shape arithmetic stays below this many elements.
    const PLANNING_LIMIT: usize = 64;

    pub(crate) fn new(capabilities: Capabilities, primitives: &'static Primitives) -> Self {
        Self {
            capabilities,
            primitives,
            host_limit: Self::PLANNING_LIMIT,
            steps: Vec::new(),
            buffers: vec![BufferSpec::dense(DataType::Uint32, 4)].into(),
            checks: Vec::new().into(),
            mirrors: FxHashMap::default(),
            demand: None,
            free_sizes: FreeSizes::default(),
            allowance: Allowance::unlimited(),
            threads: Threads::NONE,
            has_read_data: false,
            is_for_one_run: false,
            loan: None,
            node: 0,
            round: 0,
            output_count: 0,
        }
    }

    /// How many outputs the node has. A kernel may return more; those cost nothing.
    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// Computes an element-wise expression.
    ///
    /// Maps fuse with each other and with the dispatch that feeds them, so several small ones cost
    /// no more than one large one. One map can read at least six different tensors.
    pub fn map(&mut self, expr: impl Into<Expr>) -> Result<Tensor> {
        let expr = expr.into();
        let tensor = match expr.as_tensor() {
            Some(tensor) => self.ensure_own(tensor).map(|()| tensor.clone())?,
            None => self.map_in_order(&expr, &expr.memory_order())?,
        };
        Ok(self.lend(tensor))
    }

    /// The sums along `axes`, which stay with size 1. Negative axes count from the end.
    ///
    /// The expression is never stored. Narrow floats are added in `float32`, and rounded once.
    pub fn sum(&mut self, expr: impl Into<Expr>, axes: &[i64]) -> Result<Tensor> {
        (self.primitives.sum)(self, &expr.into(), axes).map(|sums| self.lend(sums))
    }

    /// Like [`sum`](Self::sum), for the largest values. A NaN among them gives NaN.
    pub fn max(&mut self, expr: impl Into<Expr>, axes: &[i64]) -> Result<Tensor> {
        (self.primitives.max)(self, &expr.into(), axes).map(|largest| self.lend(largest))
    }

    /// The matrix product, by the rules of NumPy's `matmul`.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.ensure_own(a).and(self.ensure_own(b))?;
        (self.primitives.matmul)(self, a, b).map(|product| self.lend(product))
    }

    /// The same elements in the same order under another shape: a view where strides allow it.
    pub fn reshape(&mut self, tensor: &Tensor, shape: impl Into<Shape>) -> Result<Tensor> {
        self.ensure_own(tensor)?;
        let mut shape = shape.into().checked()?;
        let elements = tensor.shape().elements();
        ensure!(shape.elements() == elements, "cannot reshape {} to {shape}", tensor.shape());
        if elements == 0 {
            return Tensor::empty(shape, tensor.dtype());
        }
        self.free_sizes.pass_on(tensor.shape(), &mut shape);
        match tensor.layout.reshaped(&shape) {
            Some(layout) => Ok(tensor.with_layout(layout)),
            None => self.copy(tensor).map(|copy| self.lend(copy.with_layout(Layout::dense(shape)))),
        }
    }

    /// The tensor with its elements in row-major order in memory, copied if they are not.
    pub(crate) fn contiguous(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if tensor.layout.is_contiguous() { Ok(tensor.clone()) } else { self.copy(tensor) }
    }

    /// The product of the sizes at `axes` of `shape`, were every free input axis at the top of its
    /// bucket. A choice of structure that rests on it holds while the inputs stay in their buckets.
    pub(crate) fn capacity(&self, shape: &Shape, axes: impl IntoIterator<Item = usize>) -> usize {
        let top = |axis| self.free_sizes.capacity(shape[axis], shape.origin(axis));
        axes.into_iter().map(top).fold(1, usize::saturating_mul)
    }

    /// The elements in storage of their own, in row-major order.
    pub(crate) fn copy(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if self.belongs_on_host(tensor) {
            return Tensor::on_host(tensor.shape().clone(), self.dense_data(tensor)?);
        }
        self.map_in_order(&tensor.expr(), &row_major(tensor.rank()))
    }

    /// The elements in a new buffer on the GPU, in row-major order, which dispatches may overwrite.
    pub(crate) fn stored(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let formula = self.flatten(&tensor.expr(), &row_major(tensor.rank()))?;
        let buffer = self.record_map(formula, tensor.shape())?;
        Tensor::dense(tensor.shape().clone(), tensor.dtype(), Source::Device(buffer))
    }

    /// Computes `expr` into storage whose axes lie in `order`, outermost first.
    pub(crate) fn map_in_order(&mut self, expr: &Expr, order: &[usize]) -> Result<Tensor> {
        let mut formula = self.flatten(expr, order)?;
        let (dtype, len) = (expr.dtype(), expr.shape().elements());
        if len == 0 {
            return Tensor::empty(expr.shape().clone(), dtype);
        }
        let source = if self.move_to_host(&mut formula, len)? {
            Source::Host(Arc::new(self.evaluate(&formula, len)?))
        } else {
            Source::Device(self.record_map(formula, expr.shape())?)
        };
        let layout = Layout::ordered(expr.shape().clone(), order.iter().copied());
        Ok(Tensor::new(dtype, layout, source))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target { device: &self.capabilities, buffers: &self.buffers }
    }

    pub(crate) fn pages(&self) -> Pages<'_> {
        self.target().pages()
    }

    pub(crate) fn record_map(&mut self, formula: Formula, shape: &Shape) -> Result<BufferId> {
        let output = self.allocate(shape, formula.dtype())?;
        self.record(Work::Map { formula, output });
        Ok(output)
    }

    pub(crate) fn record(&mut self, work: Work) {
        self.steps.push(Step { node: self.node, work });
    }

    pub(crate) fn allocate(&mut self, shape: &Shape, dtype: DataType) -> Result<BufferId> {
        BufferSpec::of(shape, dtype).map(|buffer| self.add_buffer(buffer))
    }

    pub(crate) fn add_buffer(&mut self, buffer: BufferSpec) -> BufferId {
        BufferId(self.buffers.push(buffer) as u32)
    }
}
