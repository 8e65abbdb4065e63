//! The element type of a node's output.

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;

use super::Facts;
use crate::graph::Node;

pub(super) fn infer(facts: &Facts, node: &Node) -> Option<DataType> {
    let of = |position| facts.dtype(node.input(position)?);
    match node.operator.name.as_str() {
        "Cast" => DataType::try_from(node.integer("to")?).ok(),
        "Shape" => Some(DataType::Int64),
        "ConstantOfShape" => match node.attribute("value")? {
            Attribute::Tensor(value) => Some(value.dtype()),
            _ => None,
        },
        "And" | "Or" | "Not" | "IsNaN" => Some(DataType::Bool),
        "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual" => Some(DataType::Bool),
        "CastLike" => of(1),
        "Where" => of(1).or_else(|| of(2)),
        "Add" | "Sub" | "Mul" | "Div" | "MatMul" | "Gemm" | "Concat" => of(0).or_else(|| of(1)),
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => {
            of(0).filter(|&dtype| of(1) == Some(dtype))
        }
        "Abs" | "Neg" | "Sqrt" | "Reciprocal" | "Pow" | "Sin" | "Cos" | "Erf" => of(0),
        "Tanh" | "Sigmoid" | "Relu" | "Gelu" | "Softmax" | "ReduceMean" | "Range" => of(0),
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Transpose" | "Expand" => of(0),
        "Gather" | "GatherElements" | "Tile" | "Slice" | "Split" | "Trilu" | "ScatterND" => of(0),
        _ => None,
    }
}
