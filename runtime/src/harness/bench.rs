//! One session of the node under test, and its runs on made-up inputs.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use opweave_kernels::{DataType, Result, Shape, ensure, error};

use super::array::Array;
use super::cases::{Case, ShapeRule};
use super::compare::compare;
use super::setup::{Setup, Subject};
use crate::gpu::Device;
use crate::plan::StepReport;
use crate::session::Session;

/// What a kernel must do.
pub(super) struct Specification<'a> {
    pub subject: &'a Subject,
    pub rule: Option<&'a ShapeRule>,
    /// The number of varied inputs.
    pub inputs: usize,
    pub function: &'a dyn Fn(&[Array]) -> Vec<Array>,
    pub output_types: &'a BTreeMap<usize, DataType>,
    pub tolerance: Option<f64>,
}

pub(super) struct Bench<'a> {
    specification: &'a Specification<'a>,
    session: Session,
    setup: Setup,
    dtype: DataType,
}

impl Specification<'_> {
    /// The inputs of `case`, each with its type, whose values are exact in that.
    fn operands(
        &self,
        case: &Case,
        setup: Setup,
        tested: DataType,
    ) -> Result<Vec<(Array, DataType)>> {
        let shapes = case.shapes(self.rule, self.inputs);
        let (given, taken) = (shapes.len(), self.inputs);
        ensure!(given == taken, InvalidInput, "there are {given} shapes for {taken} inputs");
        let operand = |(shape, position): (&Vec<usize>, usize)| {
            let dtype = self.subject.type_of(position, tested);
            let array = made_up(shape, position, dtype, self.subject.ranges.get(&position));
            Ok((setup.adapt(Array::of(&array.to_tensor(dtype)?)?), dtype))
        };
        shapes.iter().zip(self.subject.varied()).map(operand).collect()
    }

    fn expect(&self, operands: Vec<(Array, DataType)>) -> Vec<Array> {
        (self.function)(&operands.into_iter().map(|(array, _)| array).collect::<Vec<_>>())
    }
}

impl<'a> Bench<'a> {
    /// `sample` is any case. If `guards_writes`, a shader may not write past its outputs.
    pub fn new(
        specification: &'a Specification<'a>,
        (setup, dtype): (Setup, DataType),
        (device, guards_writes): (&Device, bool),
        sample: &Case,
    ) -> Result<Self> {
        let Specification { subject, inputs, .. } = *specification;
        let outputs = specification.expect(specification.operands(sample, setup, dtype)?).len();
        let mut builder = Session::builder().device(device.clone());
        builder.guards_writes = guards_writes;
        let builder = subject.kernel.into_iter().fold(builder, |builder, it| builder.kernel(it));
        let session = builder.build(subject.model(setup, inputs, outputs)?)?;
        Ok(Self { specification, session, setup, dtype })
    }

    /// Fails if the run does, or if an output is not the expected one.
    pub fn run(&self, case: &Case) -> Result<()> {
        let Specification { output_types, tolerance, .. } = self.specification;
        let operands = self.specification.operands(case, self.setup, self.dtype)?;
        let outputs = self.session.run(self.setup.feed(&operands)?)?;
        let expected = self.specification.expect(operands);
        for (position, ((_, got), expected)) in outputs.iter().zip(&expected).enumerate() {
            let dtype = output_types.get(&position).copied().unwrap_or(self.dtype);
            let got = got.as_tensor().ok_or_else(|| error!("it is no tensor"));
            got.and_then(|got| compare(got, expected, dtype, *tolerance))
                .map_err(|error| error.within(format_args!("output {position}")))?;
        }
        Ok(())
    }

    /// The dispatches of the author's own templates in a run of `case`.
    pub fn own_steps(&self, case: &Case) -> Result<Vec<StepReport>> {
        let operands = self.specification.operands(case, self.setup, self.dtype)?;
        let steps = self.session.explain(self.setup.feed(&operands)?)?;
        Ok(steps.into_iter().filter(StepReport::is_authors).collect())
    }

    /// A line for each input of `case`.
    pub fn describe(&self, case: &Case) -> Result<String> {
        const SHOWN: usize = 12;

        let operands = self.specification.operands(case, self.setup, self.dtype)?;
        let line = |((array, dtype), position): (&(Array, DataType), usize)| {
            let shape = Shape::from(array.shape());
            let shown = (0..shape.elements().min(SHOWN)).map(|at| array.show(at));
            let shown: Vec<_> =
                shown.chain((shape.elements() > SHOWN).then(|| "...".into())).collect();
            format!("  input {position}: {dtype}{shape} = [{}]\n", shown.join(", "))
        };
        Ok(operands.iter().zip(self.specification.subject.varied()).map(line).collect())
    }
}

/// Values that depend on all arguments, so that nothing left from another run passes for them.
fn made_up(shape: &[usize], position: usize, dtype: DataType, range: Option<&Range<f64>>) -> Array {
    const WORDS: [&str; 7] = ["", "a", "GPU", "two words", " spaced  out ", "Grüße", "日本語"];

    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let draws = (0..shape.iter().product()).map(|at: usize| hasher.hash_one((shape, position, at)));
    if dtype == DataType::String {
        return Array::of_strings(
            shape,
            draws.map(|bits| WORDS[bits as usize % WORDS.len()].into()),
        );
    }
    let Range { start, end } = range.cloned().unwrap_or(match dtype {
        DataType::Bool => 0.0..2.0,
        _ if dtype.is_float() => -4.0..4.0,
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => -9.0..10.0,
        _ => 0.0..10.0,
    });
    let numbers =
        draws.map(|bits| start + (end - start) * (bits >> 11) as f64 / (1_u64 << 53) as f64);
    Array::new(shape, numbers.map(|number| if dtype.is_float() { number } else { number.floor() }))
}
