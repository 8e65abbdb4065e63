//! Gives numbers to the sizes that a model leaves open.

use crate::onnx::proto;
use crate::onnx::source::Document;

/// The axes of inputs and outputs that have this name or this denotation.
#[derive(Clone, Debug)]
pub(crate) enum FreeSize {
    Named(String),
    Denoted(String),
}

impl Document {
    pub fn fix_size(&mut self, free: &FreeSize, size: usize) {
        let Some(graph) = &mut self.model.graph else { return };
        let declared = graph.input.iter_mut().chain(&mut graph.output);
        let shapes =
            declared.filter_map(|info| info.value_type.as_mut()?.tensor.as_mut()?.shape.as_mut());
        for dim in shapes.flat_map(|shape| &mut shape.dim).filter(|dim| free.describes(dim)) {
            dim.dim_value = Some(i64::try_from(size).unwrap_or(i64::MAX));
            dim.dim_param.clear();
        }
    }
}

impl FreeSize {
    fn describes(&self, dim: &proto::Dimension) -> bool {
        let is_free = dim.dim_value.is_none_or(i64::is_negative);
        is_free
            && match self {
                Self::Named(name) => dim.dim_param == *name,
                Self::Denoted(name) => dim.denotation.eq_ignore_ascii_case(name.as_bytes()),
            }
    }
}
