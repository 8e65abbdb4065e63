//! How a kernel runs a shader template.

use smallvec::SmallVec;

use super::{Context, Expr, Tensor};
use crate::compile::Launch;
use crate::ir::{
    BufferId, BufferSpec, Constant, Field, Formula, Invocation, Port, Prologue, Role, Source,
    Template, Transfer, Uniform, Work,
};
use crate::types::{
    DataType, Decision, Error, Matrices, Result, Shape, Subgroups, ensure, row_major,
};

/// One run of a [`Template`], being put together. [`Context::dispatch`] starts it.
///
/// The template reaches tensors through generated functions of a row-major index, which hide
/// strides, element packing and fused maps: `read_x(index)` for an input named `x`, and
/// `write_y(index, value)` for an output named `y`. Values are `f32` for every float type, `i32` or
/// `u32` for integers up to 32 bits, `vec2u` for those of 64 (low word first), and `bool`.
#[must_use = "nothing is recorded until `run` is called"]
pub struct Dispatch<'cx> {
    cx: &'cx mut Context,
    invocation: Invocation,
    outputs: SmallVec<[Tensor; 1]>,
    takes_float64: bool,
    error: Option<Error>,
}

impl Context {
    /// Starts a dispatch of a shader template.
    pub fn dispatch(&mut self, template: &'static Template) -> Dispatch<'_> {
        Dispatch::new(self, template)
    }
}

impl<'cx> Dispatch<'cx> {
    /// The workgroup size of the `each_element` component.
    const THREADS: usize = 256;

    fn new(cx: &'cx mut Context, template: &'static Template) -> Self {
        // Enough for a matrix product, since growing a vector costs as much as filling it.
        let invocation = Invocation {
            constants: Vec::with_capacity(12),
            uniforms: Vec::with_capacity(12),
            ..Invocation::new(template)
        };
        Self { cx, invocation, outputs: SmallVec::new(), takes_float64: false, error: None }
    }

    /// Lets the ports that follow be of `float64`, whose bits the template sees as `vec2u`.
    pub(crate) fn taking_float64(self) -> Self {
        Self { takes_float64: true, ..self }
    }

    /// Sets a variable of the template. Each new value compiles a new shader, so this is for
    /// structure, such as a tile size, and never for a tensor's size.
    pub fn constant(mut self, name: &'static str, value: impl Into<Constant>) -> Self {
        self.invocation.constants.push((name, value.into()));
        self
    }

    /// Passes a number, which the shader reads as `uniforms.name`.
    pub fn uniform(mut self, name: &'static str, value: impl Into<Uniform>) -> Self {
        self.invocation.uniforms.push((Field(name, None), value.into()));
        self
    }

    /// Passes a list of sizes as `uniforms.name0`, `uniforms.name1` and so on, and sets the
    /// template's variable `name` to their number. The `indexing` component works on such a list.
    pub fn shape(self, name: &'static str, sizes: &[usize]) -> Self {
        // An offset is never divided by the first size.
        let uniform = |(axis, &size)| if axis > 0 { Uniform::divisor(size) } else { size.into() };
        self.numbered(name, sizes.iter().enumerate().map(uniform))
    }

    /// Like [`shape`](Self::shape), for numbers that nothing is divided by.
    pub(crate) fn list(self, name: &'static str, numbers: &[usize]) -> Self {
        self.numbered(name, numbers.iter().map(|&number| number.into()))
    }

    fn numbered(
        mut self,
        name: &'static str,
        values: impl ExactSizeIterator<Item = Uniform>,
    ) -> Self {
        let (count, fields) = (values.len(), (0..=u16::MAX).map(|at| Field(name, Some(at))));
        self.invocation.uniforms.extend(fields.zip(values));
        self.constant(name, count)
    }

    /// Passes a [divisor](Uniform::divisor).
    pub(crate) fn divisor(self, name: &'static str, count: usize) -> Self {
        self.uniform(name, Uniform::divisor(count))
    }

    /// Declares `read_name(index)`, which gives the elements of a tensor or an expression.
    pub fn input(self, name: &'static str, value: impl Into<Expr>) -> Self {
        self.attempt(|this| {
            let expr = value.into();
            let formula = this.cx.flatten(&expr, &row_major(expr.shape().rank()))?;
            this.add_port(name, Role::Input { streamed: false }, formula, expr.shape())
        })
    }

    /// Like [`input`](Self::input), for a formula whose index need not run in row-major order.
    pub(crate) fn formula(self, name: &'static str, formula: Formula, shape: &Shape) -> Self {
        self.attempt(|this| this.add_port(name, Role::Input { streamed: false }, formula, shape))
    }

    /// Declares `write_name(index, value)` for a new tensor. The shader writes each element once.
    pub fn output(self, name: &'static str, shape: impl Into<Shape>, dtype: DataType) -> Self {
        self.attempt(|this| this.add_output(name, shape.into(), dtype, None))
    }

    /// Declares `read_name` and `write_name` for a new tensor that starts as `initial`.
    /// The shader may read and write any of its elements.
    pub fn update(self, name: &'static str, initial: impl Into<Expr>) -> Self {
        self.attempt(|this| {
            let initial = initial.into();
            let formula = this.cx.flatten(&initial, &row_major(initial.shape().rank()))?;
            this.check_types(name, &formula)?;
            this.add_output(name, initial.shape().clone(), initial.dtype(), Some(formula))
        })
    }

    /// Declares `write_name` for a buffer that exists. The shader may write any part of it.
    pub(crate) fn overwrite(self, name: &'static str, buffer: BufferId) -> Self {
        self.attempt(|this| {
            let BufferSpec { dtype, elements, .. } = this.cx.buffers[buffer.index()];
            let (role, store) = (Role::Output { buffer, in_place: true }, Formula::identity(dtype));
            this.add_port(name, role, store, &[elements].into())
        })
    }

    /// Declares the function `name` of scalars with these types, from an expression of them.
    pub(crate) fn function<const N: usize>(
        self,
        name: &'static str,
        parameters: [DataType; N],
        body: impl FnOnce([Expr; N]) -> Expr,
    ) -> Self {
        self.attempt(|this| {
            let body = body(std::array::from_fn(|at| Expr::argument(at as u8, parameters[at])));
            let formula = this.cx.flatten(&body, &[])?;
            let role = Role::Function { parameters: parameters.into_iter().collect() };
            this.add_port(name, role, formula, &Shape::default())
        })
    }

    /// If `wanted`, the input or output declared last moves four elements at once:
    /// `read_x4(index)` and `write_y4(index, values)` take an index that is a multiple of 4.
    pub fn quads(self, wanted: bool) -> Self {
        self.transfer(if wanted { Transfer::Quads } else { Transfer::Single })
    }

    /// The 32-bit integers updated last are `atomic`, for the component `with_element`.
    pub(crate) fn atomic(self) -> Self {
        self.transfer(Transfer::Atomic)
    }

    /// If `wanted`, the input declared last moves quads. If it is also aligned `float16` with
    /// nothing fused into it, `read_x8(index)` gives the bits of eight elements, and the template
    /// sees `x.octets`.
    pub(crate) fn octets(self, wanted: bool) -> Self {
        if wanted { self.transfer(Transfer::Octets) } else { self }
    }

    fn transfer(mut self, transfer: Transfer) -> Self {
        if let Some(port) = self.invocation.ports.last_mut() {
            port.transfer = transfer;
        }
        self
    }

    /// If `wanted`, the dispatch may be merged into the next one, whose prologue it becomes.
    pub(crate) fn offer_as_prologue(mut self, wanted: bool) -> Self {
        self.invocation.prologue = if wanted { Prologue::Offered } else { Prologue::None };
        self
    }

    /// If `wanted`, the dispatch that computes the input declared last may be merged into this one.
    pub(crate) fn accept_prologue(mut self, wanted: bool) -> Self {
        let last = self.invocation.ports.len().checked_sub(1).filter(|_| wanted);
        self.invocation.prologue = last.map_or(Prologue::None, Prologue::Accepted);
        self
    }

    /// Sets the template's variable `subgroup` to the expected size of subgroups, or without them
    /// to 0, and `varies` to whether the shader may find another.
    pub(crate) fn subgroups(self) -> Self {
        let subgroups = self.cx.capabilities.features.subgroups;
        self.constant("subgroup", subgroups.map_or(0, |subgroups| subgroups.expected))
            .constant("varies", subgroups.is_some_and(Subgroups::varies))
    }

    /// Sets what the components for cooperative matrices read.
    pub(crate) fn matrices(self, matrices: Matrices) -> Self {
        (self.subgroups())
            .constant("fragment", matrices.size)
            .constant("scalars", matrices.lie_in_scalars())
            .uniform("is_true", 1_u32)
    }

    /// Counts the multiplications and additions of products of these sizes, for profiles.
    pub(crate) fn products(mut self, sizes: &[usize]) -> Self {
        self.invocation.operations = 2 * Shape::from(sizes).elements() as u64;
        self
    }

    /// Tells which of several candidates it is, so that they can be timed against each other.
    pub(crate) fn decided(mut self, decision: Decision) -> Self {
        self.invocation.decision = Some(decision);
        self
    }

    /// The input declared last is read only a few times for each element, so the map that
    /// computes it may be fused into this shader.
    pub fn streamed(mut self) -> Self {
        if let Some(Port { role: Role::Input { streamed }, .. }) = self.invocation.ports.last_mut()
        {
            *streamed = true;
        }
        self
    }

    /// Each row of its one output is a row of every input in turn, and these are their `widths`. So
    /// it is needless if the dispatches that compute the inputs can write there themselves.
    pub(crate) fn joins_rows(mut self, widths: &[usize]) -> Self {
        self.invocation.joined_widths = widths.to_vec();
        self
    }

    /// Runs it `count` times in a row, which `uniforms.repetition` counts from 0. Unlike so many
    /// dispatches, that is one step, whose plan can be revised for another count.
    pub(crate) fn repeated(mut self, count: usize) -> Self {
        debug_assert!((1..=Launch::MAX_REPETITIONS).contains(&count));
        self.invocation.counter = Some(self.invocation.uniforms.len());
        self.uniform("repetition", 0_usize).uniform("repetitions", count)
    }

    /// Runs `count` workgroups, for a template built on the `each_workgroup` component.
    pub fn workgroups(mut self, count: usize) -> Self {
        self.invocation.workgroups = count;
        self
    }

    /// Runs `count` threads, for a template built on the `each_element` component.
    pub fn threads(self, count: usize) -> Self {
        self.uniform("threads", count).workgroups(count.div_ceil(Self::THREADS))
    }

    /// Records the dispatch, and returns its outputs in the order that they were declared.
    pub fn run<const N: usize>(self) -> Result<[Tensor; N]> {
        let name = self.invocation.template.name();
        let outputs = self.record()?;
        ensure!(outputs.len() == N, "{name} has {} outputs, not {N}", outputs.len());
        Ok(std::array::from_fn(|position| outputs[position].clone()))
    }

    /// Like [`run`](Self::run), for any number of outputs.
    pub fn run_all(self) -> Result<Vec<Tensor>> {
        self.record().map(SmallVec::into_vec)
    }

    fn record(self) -> Result<SmallVec<[Tensor; 1]>> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let name = self.invocation.template.name();
        let fits = i32::try_from(self.invocation.workgroups).is_ok();
        ensure!(fits, OutOfMemory, "the work of {name} is too large for one dispatch");
        self.cx.record(Work::Invoke(self.invocation));
        Ok(self.outputs.into_iter().map(|output| self.cx.lend(output)).collect())
    }

    fn add_output(
        &mut self,
        name: &'static str,
        shape: Shape,
        dtype: DataType,
        initial: Option<Formula>,
    ) -> Result<()> {
        let is_empty = shape.elements() == 0;
        let (buffer, in_place) = match initial.filter(|_| !is_empty) {
            Some(formula) => (self.cx.record_map(formula, &shape)?, true),
            None => (self.cx.allocate(&shape, dtype)?, false),
        };
        let store = self.store(name, dtype, shape.elements())?;
        self.add_port(name, Role::Output { buffer, in_place }, store, &shape)?;
        self.outputs.push(if is_empty {
            Tensor::empty(shape, dtype)?
        } else {
            Tensor::dense(shape, dtype, Source::Device(buffer))?
        });
        Ok(())
    }

    /// What becomes of a value that the template writes to one of so many `elements`.
    fn store(&mut self, name: &str, dtype: DataType, elements: usize) -> Result<Formula> {
        if self.invocation.template.is_builtin || !self.cx.capabilities.guards_writes {
            return Ok(Formula::identity(dtype));
        }
        // The outermost axis does not wrap around, unless it has a single item.
        let index = Tensor::indices([elements.max(2)])?.expr();
        let failure =
            format!("write_{name} is called past its {elements} elements; guard the index");
        self.cx.flatten(&Expr::argument(0, dtype).require(index.lt(elements), failure), &[0])
    }

    fn add_port(
        &mut self,
        name: &'static str,
        role: Role,
        formula: Formula,
        shape: &Shape,
    ) -> Result<()> {
        self.check_types(name, &formula)?;
        let elements = shape.elements();
        let fits = u32::try_from(elements).is_ok();
        ensure!(fits, OutOfMemory, "a tensor of shape {shape} is too large for a GPU");
        self.invocation.ports.push(Port {
            name,
            role,
            formula,
            elements,
            transfer: Transfer::Single,
        });
        Ok(())
    }

    fn check_types(&self, name: &str, formula: &Formula) -> Result<()> {
        let fits = (self.takes_float64 || formula.dtype().fits_gpu_buffer())
            && formula.dtypes().all(|dtype| self.cx.gpu_has(dtype));
        ensure!(fits, Unsupported, "{name} has a type that this shader cannot compute with");
        Ok(())
    }

    fn attempt(mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.error.is_none() {
            self.error = step(&mut self).err();
        }
        self
    }
}
