//! The two programs of a session: with the model's defaults folded in, and without.

use std::sync::{Arc, OnceLock};

use opweave_kernels::Result;
use opweave_kernels::registry::Registry;

use crate::graph::Limits;
use crate::model::Model;
use crate::plan::{Planner, Program, Settings};
use crate::tensor::Value;

pub(crate) struct Planners {
    recipe: Recipe,
    usual: Arc<Planner>,
    /// For runs that override a default.
    general: OnceLock<Result<Arc<Planner>>>,
}

/// What a program is made from.
pub(crate) struct Recipe {
    pub model: Model,
    pub registry: Registry,
    pub optimizes: bool,
    pub limits: Limits,
}

impl Recipe {
    /// The program that takes the first `input_count` inputs of the model. The others are constants.
    pub fn program(&self, input_count: usize) -> Result<Program> {
        let Self { model, registry, optimizes, limits } = self;
        let module = model.prepare(input_count, registry, *optimizes, limits)?;
        let inputs = model.0.input_values[..input_count].iter();
        let defaults = inputs.map(|&input| model.0.module.constant(input).cloned().into());
        Program::new(&module, defaults.collect(), registry, *limits)
    }
}

impl Planners {
    /// `usual` takes only the inputs without a default.
    pub fn new(recipe: Recipe, usual: Program, settings: Settings) -> Self {
        Self { recipe, usual: Planner::new(usual, settings).into(), general: OnceLock::new() }
    }

    pub fn model(&self) -> &Model {
        &self.recipe.model
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn parts(&self) -> (&Recipe, &Settings) {
        (&self.recipe, self.usual.settings())
    }

    /// The planner for a run, and those of all the model's `inputs` that its program takes.
    pub fn choose<'a>(
        &self,
        inputs: &'a [Option<Value>],
    ) -> Result<(&Arc<Planner>, &'a [Option<Value>])> {
        let (required, overrides) = inputs.split_at(self.model().inputs().len());
        if overrides.iter().all(Option::is_none) {
            return Ok((&self.usual, required));
        }
        let general = self.general.get_or_init(|| {
            let program = self.recipe.program(inputs.len())?;
            Ok(Planner::new(program, self.usual.settings().clone()).into())
        });
        Ok((general.as_ref().map_err(Clone::clone)?, inputs))
    }
}
