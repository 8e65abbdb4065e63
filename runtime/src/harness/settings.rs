//! What an author tells the harness.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use opweave_kernels::registry::{Attribute, Declaration, Registry, declaration};
use opweave_kernels::{DataType, Kernel, Result, ensure};

use super::array::{Array, IntoArrays};
use super::bench::Specification;
use super::cases::{Case, ShapeRule};
use super::search::search;
use super::setup::Subject;
use crate::graph::Operator;
use crate::tensor::Tensor;

/// Holds a kernel against a plain function.
///
/// ```
/// use opweave::kernel::{Context, Harness, Result, Tensor};
///
/// #[opweave::kernel(domain = "com.example", since = 1, types = [f32])]
/// fn hypot(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
///     cx.map((a.expr().square() + b.expr().square()).sqrt())
/// }
///
/// Harness::new(hypot::KERNEL).elementwise(|[a, b]| a.hypot(b))?;
/// # Ok::<_, opweave::Error>(())
/// ```
///
/// One call tries each declared type on each tier of the default adapter: with empty, odd and long
/// axes, one after another in one session; with strided and broadcast views as inputs; and between
/// maps that fuse with the kernel. A shader may not write past its outputs, nor change with a size.
/// The error gives the smallest case that fails, and the first element that differs.
///
/// Inputs are known by their position in the node. The plain function gets those that are neither
/// [constant](Self::constant) nor [omitted](Self::omit), and how many it takes is how many there are.
#[must_use = "nothing is tested until `elementwise` or `against` is called"]
pub struct Harness {
    subject: Subject,
    types: Vec<DataType>,
    rule: Option<ShapeRule>,
    output_types: BTreeMap<usize, DataType>,
    tolerance: Option<f64>,
}

impl Harness {
    /// One of each kind that shaders compute with, for a kernel that takes any type.
    const USUAL_TYPES: [DataType; 4] =
        [DataType::Float32, DataType::Float16, DataType::Int64, DataType::Uint8];

    /// For a kernel of your own, at its first version.
    pub fn new(kernel: Kernel) -> Self {
        let declared @ Declaration { domain, op, since, .. } = declaration(kernel);
        Self::of(Operator::new(domain, op, *since), Some(kernel), &[declared])
    }

    /// For a built-in operator at an opset version.
    pub fn built_in(domain: &str, op: &str, opset: u32) -> Self {
        let declared = Registry::new(&[]).resolve(domain, op, opset);
        Self::of(Operator::new(domain, op, opset), None, &declared)
    }

    fn of(operator: Operator, kernel: Option<Kernel>, declared: &[&Declaration]) -> Self {
        let types = declared.iter().flat_map(|it| match it.types {
            [] => &Self::USUAL_TYPES,
            types => types,
        });
        let (attributes, fixed, input_types, ranges) = Default::default();
        Self {
            subject: Subject { operator, kernel, attributes, fixed, input_types, ranges },
            types: types.copied().collect(),
            rule: None,
            output_types: BTreeMap::new(),
            tolerance: None,
        }
    }

    /// Gives the node an attribute.
    pub fn attribute(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        self.subject.attributes.retain(|(own, _)| own != name);
        self.subject.attributes.push((name.into(), value.into()));
        self
    }

    /// Tries these types instead of the declared ones. A kernel that declares none gets `float32`,
    /// `float16`, `int64` and `uint8`.
    pub fn types(self, types: impl IntoIterator<Item = DataType>) -> Self {
        Self { types: types.into_iter().collect(), ..self }
    }

    /// Makes the inputs' shapes of some free sizes, each of which may be 0:
    /// `|[m, k, n]| [vec![m, k], vec![k, n]]`. Without it all inputs have one shape, of rank 0 to 3.
    pub fn shapes<const SIZES: usize, Shapes: IntoIterator<Item: AsRef<[usize]>>>(
        self,
        shapes: impl Fn([usize; SIZES]) -> Shapes + 'static,
    ) -> Self {
        let shapes = move |sizes: &[usize]| {
            let shapes = shapes(std::array::from_fn(|at| sizes[at])).into_iter();
            shapes.map(|shape| shape.as_ref().to_vec()).collect()
        };
        Self { rule: Some(ShapeRule { sizes: SIZES, shapes: Box::new(shapes) }), ..self }
    }

    /// Draws an input from `range`. Without it floats lie within ±4, and integers within ±9.
    pub fn range(mut self, input: usize, range: Range<f64>) -> Self {
        self.subject.ranges.insert(input, range);
        self
    }

    /// Gives an input this type, whichever is being tried.
    pub fn input_type(mut self, input: usize, dtype: DataType) -> Self {
        self.subject.input_types.insert(input, dtype);
        self
    }

    /// Expects this type of an output, and not the one that is being tried.
    pub fn output_type(mut self, output: usize, dtype: DataType) -> Self {
        self.output_types.insert(output, dtype);
        self
    }

    /// Makes an input a constant of the model, as suits a list of axes.
    pub fn constant(mut self, input: usize, tensor: Tensor) -> Self {
        self.subject.fixed.insert(input, Some(tensor));
        self
    }

    /// Leaves out an optional input that others follow.
    pub fn omit(mut self, input: usize) -> Self {
        self.subject.fixed.insert(input, None);
        self
    }

    /// How far a float may be off, as a share of its magnitude or of the output's mean magnitude.
    /// By default it is 1e-4 for `float32`, 4e-3 for `float16` and 3e-2 for `bfloat16`.
    pub fn tolerance(self, share: f64) -> Self {
        Self { tolerance: Some(share), ..self }
    }

    /// Tests a kernel each of whose elements is `function` of one element of each input.
    /// Unless [`shapes`](Self::shapes) says otherwise, each input is also broadcast to the others.
    pub fn elementwise<const N: usize>(self, function: impl Fn([f64; N]) -> f64) -> Result<()> {
        self.test(N, true, &|inputs| {
            let rank = inputs.iter().map(|input| input.shape().len()).max().unwrap_or(0);
            let mut shape = vec![1; rank];
            for input in inputs {
                let sizes = shape.iter_mut().rev().zip(input.shape().iter().rev());
                sizes.filter(|(_, own)| **own != 1).for_each(|(size, own)| *size = *own);
            }
            let element = |at: &[usize]| function(std::array::from_fn(|it| inputs[it].at(at)));
            vec![Array::from_fn(shape, element)]
        })
    }

    /// Tests a kernel whose outputs are `function` of its inputs.
    pub fn against<const N: usize, Outputs: IntoArrays>(
        self,
        function: impl Fn([&Array; N]) -> Outputs,
    ) -> Result<()> {
        self.test(N, false, &|inputs| function(std::array::from_fn(|it| &inputs[it])).into_arrays())
    }

    fn test(
        &self,
        inputs: usize,
        broadcasts: bool,
        function: &dyn Fn(&[Array]) -> Vec<Array>,
    ) -> Result<()> {
        let Self { subject, types, rule, output_types, tolerance } = self;
        let Operator { domain, name, opset, .. } = &subject.operator;
        ensure!(
            !types.is_empty(),
            InvalidInput,
            "{domain} {name} has no kernel at opset {opset}, or no type to try"
        );
        let (rule, tolerance) = (rule.as_ref(), *tolerance);
        let specification =
            Specification { subject, rule, inputs, function, output_types, tolerance };
        search(&specification, types, &Case::all(rule, inputs, broadcasts))
    }
}

impl fmt::Debug for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut harness = f.debug_struct("Harness");
        harness.field("op", &self.subject.operator.name).finish_non_exhaustive()
    }
}
