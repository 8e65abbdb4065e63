//! One node, its inputs, and what the host says that it gives.

use anyhow::{Result, ensure};
use opweave::{DataType, Model, Session, SessionBuilder, Tensor, f16};

use super::onnx::Node;

/// The host computes at most this many elements of a result.
const SAMPLES: usize = 1500;

pub struct Case {
    node: Node,
    inputs: Vec<Input>,
    /// Gives the element of the result at a row-major index.
    expected: Box<dyn Fn(usize) -> f64>,
    is_exact: bool,
}

pub struct Input {
    dtype: DataType,
    shape: Vec<usize>,
    elements: fn(usize) -> f64,
}

impl Input {
    pub fn new(dtype: DataType, shape: &[usize], elements: fn(usize) -> f64) -> Self {
        Self { dtype, shape: shape.to_vec(), elements }
    }

    fn tensor(&self) -> opweave::Result<Tensor> {
        let elements = (0..self.shape.iter().product()).map(|at| (self.elements)(at) as f32);
        Tensor::from_vec(&self.shape, elements.collect())?.cast(self.dtype)
    }
}

/// A byte that looks random, and differs for each `SEED`.
pub fn byte<const SEED: u64>(index: usize) -> f64 {
    fastrand::Rng::with_seed(SEED << 32 | index as u64).u8(..).into()
}

/// Likewise, a number from -1 to 1 that `float16` holds exactly.
pub fn noise<const SEED: u64>(index: usize) -> f64 {
    byte::<SEED>(index) / 128.0 - 1.0
}

/// The position along each axis of `shape` that a row-major index stands for.
pub fn position<const RANK: usize>(index: usize, shape: [usize; RANK]) -> [usize; RANK] {
    std::array::from_fn(|axis| index / shape[axis + 1..].iter().product::<usize>() % shape[axis])
}

impl Case {
    pub fn new(
        node: Node,
        inputs: impl Into<Vec<Input>>,
        expected: impl Fn(usize) -> f64 + 'static,
    ) -> Self {
        Self { node, inputs: inputs.into(), expected: Box::new(expected), is_exact: false }
    }

    /// Allows no rounding error.
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    pub fn name(&self) -> String {
        let shapes: Vec<_> = self.inputs.iter().map(|it| format!("{:?}", it.shape)).collect();
        format!("{} {} {}", self.node.operator, self.inputs[0].dtype, shapes.join(" "))
    }

    pub fn session(&self, builder: &SessionBuilder) -> Result<Session> {
        let file = self.node.model(self.inputs.iter().map(|it| (it.dtype, &it.shape[..])));
        Ok(builder.clone().build(Model::from_bytes(file)?)?)
    }

    /// Inputs that are enough to plan with: a plan reads no floats, so those are zeros.
    pub fn feed_to_plan(&self) -> Result<Vec<(String, Tensor)>> {
        self.feed(|input| {
            let elements = input.shape.iter().product();
            match input.dtype {
                DataType::Float32 => Tensor::from_vec(&input.shape, vec![0_f32; elements]),
                DataType::Float16 => Tensor::from_vec(&input.shape, vec![f16::ZERO; elements]),
                _ => input.tensor(),
            }
        })
    }

    /// Runs the node, and fails with the first element that is wrong.
    pub fn check(&self, session: &Session) -> Result<()> {
        let outputs = session.run(self.feed(Input::tensor)?)?;
        let result = outputs.tensor("y0")?;
        let tolerance = match result.dtype() {
            _ if self.is_exact => 0.0,
            DataType::Float16 => 2e-3,
            _ => 1e-4,
        };
        let result = result.cast(DataType::Float32)?;
        let result: &[f32] = result.as_slice()?;
        // An odd step visits every column of a tile, and the end is where tiles are ragged.
        for index in (0..result.len()).rev().step_by((result.len() / SAMPLES) | 1) {
            let (got, expected) = (f64::from(result[index]), (self.expected)(index));
            ensure!(agree(got, expected, tolerance), "element {index} is {got}, not {expected}");
        }
        Ok(())
    }

    fn feed(
        &self,
        tensor: impl Fn(&Input) -> opweave::Result<Tensor>,
    ) -> Result<Vec<(String, Tensor)>> {
        let named = |(position, input)| Ok((format!("x{position}"), tensor(input)?));
        self.inputs.iter().enumerate().map(named).collect()
    }
}

fn agree(got: f64, expected: f64, tolerance: f64) -> bool {
    match expected.is_finite() {
        true => (got - expected).abs() <= tolerance * (1.0 + expected.abs()),
        false => got == expected || (got.is_nan() && expected.is_nan()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_element_fails_a_case() -> Result<()> {
        let negation = |last: f64| {
            let input = Input::new(DataType::Float32, &[100], |index| index as f64);
            let expected = move |index| if index == 99 { last } else { -(index as f64) };
            let case = Case::new(Node::new("Neg", 13), [input], expected);
            case.check(&case.session(&Session::builder())?)
        };
        negation(-99.0)?;
        for wrong in [-99.1, f64::NAN, f64::NEG_INFINITY] {
            let message = negation(wrong).unwrap_err().to_string();
            assert_eq!(message, format!("element 99 is -99, not {wrong}"));
        }
        Ok(())
    }
}
