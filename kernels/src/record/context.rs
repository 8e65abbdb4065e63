//! What a kernel records its work in.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rewindable::Rewindable;
use super::{Expr, Tensor};
use crate::compile::{Pages, Recomputer, Target};
use crate::host::{HostData, HostWriter};
use crate::ir::{Buffer, BufferId, Check, Evaluator, Formula, Packed, Source, Step, Work};
use crate::types::{
    Capabilities, DataType, Layout, Result, Shape, bail, bucket, ensure, row_major,
};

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
    pub(crate) buffers: Rewindable<Buffer>,
    pub(crate) checks: Rewindable<Check>,
    /// Host copies of the buffers that kernels have asked for.
    pub(crate) mirrors: FxHashMap<BufferId, Arc<HostData>>,
    /// The buffer without which the current kernel cannot go on.
    pub(crate) demand: Option<BufferId>,
    /// The sizes of the inputs' first axes, which may be others in the next run.
    batch_sizes: Vec<usize>,
    /// Likewise, of their other axes.
    inner_sizes: Vec<usize>,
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
    /// The number of the first input's buffer, which follows that of the run's entropy.
    pub(crate) const FIRST_INPUT: usize = 1;
    /// Shape arithmetic stays below this many elements.
    const PLANNING_LIMIT: usize = 64;

    pub(crate) fn new(capabilities: Capabilities, primitives: &'static Primitives) -> Self {
        Self {
            capabilities,
            primitives,
            host_limit: Self::PLANNING_LIMIT,
            steps: Vec::new(),
            buffers: vec![Buffer::dense(DataType::Uint32, 2)].into(),
            checks: Vec::new().into(),
            mirrors: FxHashMap::default(),
            demand: None,
            batch_sizes: Vec::new(),
            inner_sizes: Vec::new(),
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
        match expr.as_tensor() {
            Some(tensor) => Ok(tensor.clone()),
            None => self.map_in_order(&expr, &expr.memory_order()),
        }
    }

    /// The sums along `axes`, which stay with size 1. Negative axes count from the end.
    ///
    /// The expression is never stored. Narrow floats are added in `float32`, and rounded once.
    pub fn sum(&mut self, expr: impl Into<Expr>, axes: &[i64]) -> Result<Tensor> {
        (self.primitives.sum)(self, &expr.into(), axes)
    }

    /// Like [`sum`](Self::sum), for the largest values. A NaN among them gives NaN.
    pub fn max(&mut self, expr: impl Into<Expr>, axes: &[i64]) -> Result<Tensor> {
        (self.primitives.max)(self, &expr.into(), axes)
    }

    /// The matrix product, by the rules of NumPy's `matmul`.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        (self.primitives.matmul)(self, a, b)
    }

    /// The same elements in the same order under another shape: a view where strides allow it.
    pub fn reshape(&mut self, tensor: &Tensor, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into().checked()?;
        let elements = tensor.shape().elements();
        ensure!(shape.elements() == elements, "cannot reshape {} to {shape}", tensor.shape());
        if elements == 0 {
            return Tensor::empty(shape, tensor.dtype());
        }
        match tensor.layout.reshaped(&shape) {
            Some(layout) => Ok(tensor.with_layout(layout)),
            None => Ok(self.copy(tensor)?.with_layout(Layout::dense(shape))),
        }
    }

    /// The tensor with its elements in row-major order in memory, copied if they are not.
    pub(crate) fn contiguous(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if tensor.layout.is_contiguous() { Ok(tensor.clone()) } else { self.copy(tensor) }
    }

    /// Like [`contiguous`](Self::contiguous), but a weight is rearranged once, as it is uploaded.
    ///
    /// The result is only fit to be the input of a dispatch.
    pub(crate) fn packed(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if !tensor.layout.is_contiguous()
            && let Some(source) = tensor.packed_source()
        {
            return Tensor::dense(tensor.shape().clone(), tensor.dtype(), source);
        }
        self.contiguous(tensor)
    }

    /// Weights side by side along their last axis, joined as they are uploaded.
    ///
    /// `None` unless all are weights of one type, and vectors or matrices that fit together.
    pub(crate) fn packed_side_by_side(&self, tensors: &[&Tensor]) -> Option<Tensor> {
        let first = tensors.first().filter(|first| (1..=2).contains(&first.rank()))?;
        let last = first.rank() - 1;
        let mut shape = first.shape().with(last, 0);
        for &tensor in tensors {
            let fits = tensor.dtype() == first.dtype()
                && tensor.rank() == first.rank()
                && tensor.shape()[..last] == shape[..last];
            fits.then_some(())?;
            shape[last] += tensor.shape()[last];
        }
        let source = Packed::source(tensors.iter().map(|tensor| (&tensor.source, &tensor.layout)))?;
        let size = first.dtype().size_in_bytes(shape.elements())? as u64;
        let is_bindable = size < self.capabilities.binding_size;
        Tensor::dense(shape, first.dtype(), source).ok().filter(|_| is_bindable)
    }

    /// The product of `sizes`, with those that an input has at the top of their buckets.
    /// A choice of structure that rests on it holds while the inputs stay in their buckets.
    pub(crate) fn capacity(&self, sizes: &[usize]) -> usize {
        // A tensor has one batch axis. Later ones of that size, like a 7×7 image's, are fixed.
        let batch = sizes.iter().position(|size| self.batch_sizes.contains(size));
        let top = |(axis, &size): (usize, &usize)| {
            if Some(axis) == batch || self.inner_sizes.contains(&size) {
                bucket(size)
            } else {
                size
            }
        };
        sizes.iter().enumerate().map(top).fold(1, usize::saturating_mul)
    }

    /// Tells [`capacity`](Self::capacity) the shape of an input.
    pub(crate) fn note_input(&mut self, shape: &[usize]) {
        for (axis, size) in shape.iter().enumerate() {
            let sizes = if axis == 0 { &mut self.batch_sizes } else { &mut self.inner_sizes };
            if !sizes.contains(size) {
                sizes.push(*size);
            }
        }
    }

    /// A tensor of bytes as `uint32`, four to a word along its last axis.
    ///
    /// Like a [`packed`](Self::packed) tensor, it is only fit to be the input of a dispatch.
    pub(crate) fn words(&mut self, bytes: &Tensor) -> Result<Tensor> {
        let length = bytes.shape().last().copied().unwrap_or(1);
        let fits = bytes.dtype().bits() == Some(8) && length % 4 == 0;
        ensure!(fits, "the rows of {bytes:?} are no whole words");
        let mut layout = Layout::dense(bytes.shape().with(bytes.rank() - 1, length / 4));
        let source = match &bytes.source {
            Source::Host(_) => match bytes.packed_source() {
                Some(source) => source,
                None => {
                    let (count, data) = (layout.shape.elements(), bytes.dense_data()?);
                    let words = HostData::from_bytes(DataType::Uint32, count, data.bytes().clone());
                    Source::Host(Arc::new(words?))
                }
            },
            source if bytes.layout.is_contiguous() && bytes.layout.offset % 4 == 0 => {
                layout.offset = bytes.layout.offset / 4;
                source.clone()
            }
            _ => self.copy(bytes)?.source,
        };
        Ok(Tensor { dtype: DataType::Uint32, layout, source })
    }

    /// The tensor with its values known.
    ///
    /// If only the GPU has them, this fails, and the kernel is called again once they are read back.
    pub(crate) fn read(&mut self, tensor: &Tensor) -> Result<Tensor> {
        Ok(Tensor { source: self.on_host(&tensor.source)?, ..tensor.clone() })
    }

    fn on_host(&mut self, source: &Source) -> Result<Source> {
        match source {
            Source::Host(_) | Source::Index => Ok(source.clone()),
            Source::Packed(packed) => packed.data().map(Source::Host),
            Source::Device(buffer) => match self.mirrors.get(buffer) {
                Some(data) => {
                    crate::host::note_look();
                    Ok(Source::Host(data.clone()))
                }
                None => {
                    self.demand.get_or_insert(*buffer);
                    bail!("a value must be read back from the GPU first")
                }
            },
        }
    }

    /// Whether work on `tensor` is the host's: it is small and known, or no GPU has its type.
    pub(crate) fn belongs_on_host(&self, tensor: &Tensor) -> bool {
        let small = tensor.is_known() && tensor.shape().elements() <= self.host_limit;
        small || !tensor.dtype().fits_gpu_buffer()
    }

    /// The elements in storage of their own, in row-major order.
    pub(crate) fn copy(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if self.belongs_on_host(tensor) {
            return Tensor::on_host(tensor.shape().clone(), self.read(tensor)?.dense_data()?);
        }
        self.map_in_order(&tensor.expr(), &row_major(tensor.rank()))
    }

    /// Computes `expr` into storage whose axes lie in `order`, outermost first.
    pub(crate) fn map_in_order(&mut self, expr: &Expr, order: &[usize]) -> Result<Tensor> {
        let mut formula = self.flatten(expr, order)?;
        let (dtype, len) = (expr.dtype(), expr.shape().elements());
        if len == 0 {
            return Tensor::empty(expr.shape().clone(), dtype);
        }
        let source = if self.move_to_host(&mut formula, len)? {
            let mut writer = HostWriter::new(dtype, len)?;
            let mut evaluator = Evaluator::new(&formula, &self.checks);
            for index in 0..len {
                writer.push(evaluator.at(index)?)?;
            }
            Source::Host(Arc::new(writer.finish()))
        } else {
            Source::Device(self.record_map(formula, expr.shape())?)
        };
        let layout = Layout::ordered(expr.shape().clone(), order.iter().copied());
        Ok(Tensor { dtype, layout, source })
    }

    /// Whether the host evaluates `formula` over `len` elements. If so, its leaves are made known.
    pub(crate) fn move_to_host(&mut self, formula: &mut Formula, len: usize) -> Result<bool> {
        if formula.fits_gpu() {
            return Ok(len <= self.host_limit && formula.is_known());
        }
        for leaf in &mut formula.leaves {
            leaf.source = self.on_host(&leaf.source)?;
        }
        Ok(true)
    }

    pub(crate) fn flatten(&mut self, expr: &Expr, order: &[usize]) -> Result<Formula> {
        let formula = expr.flatten(order, &mut |failure| {
            self.checks.push(Check { node: self.node, failure: failure.into() }) as u32
        })?;
        Ok(Recomputer { target: self.target(), steps: &self.steps }.expand(formula))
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
        Buffer::of(shape, dtype).map(|buffer| self.add_buffer(buffer))
    }

    pub(crate) fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        BufferId(self.buffers.push(buffer) as u32)
    }
}
