//! The model that turns tokens into a decoder's input, where that could also come from images.

use opweave::kernel::bail;
use opweave::{Dim, Model, Result, RunOptions, Session, SessionBuilder, Tensor};

use super::checks::Checks;

pub struct Embedder {
    session: Session,
    options: RunOptions,
    /// Its inputs for images or sound, without any.
    absent: Vec<(String, Tensor)>,
}

impl Embedder {
    pub fn new(model: Model, builder: SessionBuilder) -> Result<Self> {
        let mut absent = Vec::new();
        for input in model.inputs().iter().filter(|input| input.name() != "input_ids") {
            let size = |dim: &Dim| if let &Dim::Fixed(size) = dim { size } else { 0 };
            let shape: Vec<_> = input.shape().unwrap_or_default().iter().map(size).collect();
            let Some(dtype) = input.dtype().filter(|_| shape.contains(&0)) else {
                bail!(Unsupported, "its embedding takes more than text: it needs {input}")
            };
            absent.push((input.name().into(), Tensor::from_bytes(dtype, shape, [])?));
        }
        let outputs = model.outputs().iter().map(|output| output.name());
        let options = outputs.fold(RunOptions::new(), RunOptions::keep_on_device);
        Ok(Self { session: builder.build(model)?, options, absent })
    }

    /// Each of `wanted`, by its name.
    pub fn embed<'a>(
        &self,
        tokens: &Tensor,
        wanted: &'a [String],
        checks: &mut Checks,
    ) -> Result<Vec<(&'a str, Tensor)>> {
        let absent = self.absent.iter().map(|(name, tensor)| (name.as_str(), tensor.clone()));
        let inputs = absent.chain([("input_ids", tokens.clone())]).collect();
        let outputs = checks.run(&self.session, inputs, &self.options)?;
        wanted.iter().map(|name| Ok((name.as_str(), outputs.tensor(name)?.clone()))).collect()
    }
}
