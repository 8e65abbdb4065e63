//! Work on values that are known while planning.
//!
//! Kernels read and make such values through these methods, which charge the allowance and notice
//! when a kernel reads data that the shapes of its inputs do not tell.

use std::sync::Arc;

use super::context::Context;
use super::tensor::Tensor;
use crate::host::{Allowance, HostData, HostWriter, Scalar};
use crate::ir::{Evaluator, Formula, Source};
use crate::types::{DataType, Result, Shape, bail};

impl Context {
    /// Does `work` at the expense of `allowance`.
    #[doc(hidden)]
    pub fn charging<T>(
        &mut self,
        allowance: &mut Allowance,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        std::mem::swap(&mut self.allowance, allowance);
        let result = work(self);
        std::mem::swap(&mut self.allowance, allowance);
        result
    }

    /// A tensor of `dtype` with these values, in row-major order.
    pub(crate) fn host_tensor(
        &mut self,
        shape: impl Into<Shape>,
        dtype: DataType,
        values: impl IntoIterator<Item: Into<Scalar>>,
    ) -> Result<Tensor> {
        let shape = shape.into();
        let mut writer = HostWriter::new(dtype, shape.elements(), &mut self.allowance)?;
        values.into_iter().try_for_each(|value| writer.push(&value.into()))?;
        Tensor::on_host(shape, writer.finish())
    }

    /// The tensor with its values known.
    ///
    /// If only the GPU has them, this fails, and the kernel is called again once they are read back.
    pub(crate) fn read(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.ensure_own(tensor)?;
        Ok(Tensor { source: self.on_host(&tensor.source)?, ..tensor.clone() })
    }

    /// All the storage that `tensor` is a view of. It [reads](Self::read) that if need be.
    pub(crate) fn storage(&mut self, tensor: &Tensor) -> Result<Arc<HostData>> {
        let Source::Host(data) = self.read(tensor)?.source else {
            bail!("{tensor:?} has no storage");
        };
        self.has_read_data |= data.is_opaque();
        Ok(data)
    }

    fn on_host(&mut self, source: &Source) -> Result<Source> {
        match source {
            Source::Host(_) | Source::Index => Ok(source.clone()),
            Source::Packed(packed) => {
                self.has_read_data = true;
                self.allowance.spend(packed.elements())?;
                packed.data().map(Source::Host)
            }
            Source::Device(buffer) => match self.mirrors.get(buffer) {
                Some(data) => {
                    self.has_read_data = true;
                    Ok(Source::Host(data.clone()))
                }
                None => {
                    self.demand.get_or_insert(*buffer);
                    bail!("a value must be read back from the GPU first")
                }
            },
        }
    }

    /// Whether shaders on this adapter can hold values of `dtype`.
    pub(crate) fn gpu_has(&self, dtype: DataType) -> bool {
        dtype.fits_gpu_buffer() || (dtype == DataType::Float64 && self.capabilities.features.f64)
    }

    /// Whether its type makes it the host's work to visit so many elements, read from `sources`.
    ///
    /// A software driver is the same processor with slower code. So the host takes over large work
    /// on `float64`, and then all that reads its results, which would otherwise go back and forth.
    pub(crate) fn leaves_to_host<'s>(
        &self,
        dtype: DataType,
        work: usize,
        sources: impl IntoIterator<Item = &'s Source>,
    ) -> bool {
        /// Up to here, it gains more from a plan that can be replayed.
        const MAX_SOFTWARE_WORK: usize = 1 << 16;

        let is_result = |source: &Source| {
            matches!(source, Source::Host(data) if data.dtype() == dtype
                && data.weight_id().is_none()
                && data.elements() > self.host_limit)
        };
        let may_be_faster = dtype == DataType::Float64 && self.capabilities.features.is_software;
        !self.gpu_has(dtype)
            || may_be_faster && (work > MAX_SOFTWARE_WORK || sources.into_iter().any(is_result))
    }

    /// Whether work on `tensor` is the host's: it is small and known, or its type says so.
    pub(crate) fn belongs_on_host(&self, tensor: &Tensor) -> bool {
        let len = tensor.shape().elements();
        let is_small = tensor.is_known() && len <= self.host_limit;
        is_small || self.leaves_to_host(tensor.dtype(), len, [&tensor.source])
    }

    /// The value of every element, if it is known and the view has only one to repeat.
    pub(crate) fn known_scalar(&mut self, tensor: &Tensor) -> Option<Scalar> {
        let Source::Host(data) = &tensor.source else { return None };
        let mut axes = tensor.shape().iter().zip(&tensor.layout.strides);
        let repeats = axes.all(|(&size, &stride)| size == 1 || (size > 1 && stride == 0));
        (repeats && tensor.dtype.is_computable()).then(|| {
            self.has_read_data |= data.is_opaque();
            data.get(tensor.layout.offset as usize)
        })
    }

    /// The values in row-major order. They must be known: see [`read`](Self::read).
    pub(crate) fn scalars<'t>(
        &mut self,
        tensor: &'t Tensor,
    ) -> Result<impl ExactSizeIterator<Item = Scalar> + use<'t>> {
        let scalars = tensor.unmetered_scalars()?;
        self.allowance.spend(scalars.len())?;
        self.has_read_data |= tensor.source.is_opaque();
        Ok(scalars)
    }

    /// The values as storage of their own, which is shared if they already are that.
    /// It [reads](Self::read) them if need be.
    pub(crate) fn dense_data(&mut self, tensor: &Tensor) -> Result<Arc<HostData>> {
        let tensor = self.read(tensor)?;
        self.has_read_data |= tensor.source.is_opaque();
        match tensor.whole_data() {
            // It may outlive the run, whose inputs borrow the caller's memory.
            Some(data) if data.recipe::<Formula>().is_some() => Ok(Arc::new(data.stored())),
            Some(data) => Ok(data.clone()),
            None => self.joined_data(tensor.dtype, &[&tensor]).map(Arc::new),
        }
    }

    /// The known values of `tensors` one after another, each in row-major order.
    pub(crate) fn joined_data(&mut self, dtype: DataType, tensors: &[&Tensor]) -> Result<HostData> {
        let count = tensors.iter().map(|x| x.shape().elements()).fold(0, usize::saturating_add);
        let mut writer = HostWriter::new(dtype, count, &mut self.allowance)?;
        for tensor in tensors {
            self.has_read_data |= tensor.source.is_opaque();
            match &tensor.source {
                Source::Host(data) => writer.extend(data, &tensor.layout.access())?,
                _ => tensor.unmetered_scalars()?.try_for_each(|value| writer.push(&value))?,
            }
        }
        Ok(writer.finish())
    }

    /// Whether the host evaluates `formula` over `len` elements. If so, its leaves are made known.
    pub(crate) fn move_to_host(&mut self, formula: &mut Formula, len: usize) -> Result<bool> {
        let is_small = len <= self.host_limit && formula.is_known();
        let sources = || formula.leaves.iter().map(|leaf| &leaf.source);
        if !is_small && !formula.dtypes().any(|dtype| self.leaves_to_host(dtype, len, sources())) {
            return Ok(false);
        }
        for leaf in &mut formula.leaves {
            if !matches!(leaf.source, Source::Host(_)) {
                leaf.source = self.on_host(&leaf.source)?;
            }
            self.has_read_data |= leaf.source.is_opaque();
        }
        formula.absorb_deferred(len);
        Ok(true)
    }

    /// The first `len` values of a formula that has been [moved to the host](Self::move_to_host).
    pub(super) fn evaluate(&mut self, formula: &Formula, len: usize) -> Result<HostData> {
        let (dtype, checks) = (formula.dtype(), &self.checks[..]);
        if dtype.bits() < Some(8) {
            let mut writer = HostWriter::new(dtype, len, &mut self.allowance)?;
            let mut evaluator = Evaluator::new(formula, checks, 1);
            (0..len).try_for_each(|index| writer.push(&evaluator.at(index)?))?;
            return Ok(writer.finish());
        }
        self.allowance.spend(len)?;
        formula.compute(len, checks, self.threads)
    }
}
