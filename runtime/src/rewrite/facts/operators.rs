//! The operators that facts are followed through: those that transformers and speech models are made of.
//!
//! A kernel computes with sizes that are numbers, so it cannot say what becomes of an unknown one.
//! These rules do, and `tests` holds each against the traces of its kernel.

use opweave_kernels::DataType;

use super::dtype::{self, TypeRule};
use super::query::{Query, Sizes};
use super::size::Size;
use super::{border, elements, shape};

type ShapeRule = fn(&Query) -> Option<Sizes>;
/// It may take the output to be a scalar or a vector.
type ElementsRule = fn(&Query) -> Option<Vec<Size>>;

pub(super) struct Rule {
    pub operators: &'static [&'static str],
    pub dtype: TypeRule,
    pub shape: ShapeRule,
    pub elements: Option<ElementsRule>,
    /// Whether it describes every output, and not only the first.
    pub has_like_outputs: bool,
}

pub(super) static RULES: &[Rule] = &[
    Rule::new(&["Cast", "CastLike", "Neg", "Not", "IsNaN", "Sqrt", "Reciprocal"], shape::same),
    Rule::new(&["Sin", "Cos", "Erf", "Tanh", "Sigmoid", "Relu", "Gelu"], shape::same),
    Rule::new(&["Exp", "Log", "Softplus", "LeakyRelu", "Ceil", "Floor"], shape::same),
    Rule::new(&["Abs"], shape::same).elements(elements::abs),
    Rule::new(&["Sub", "Div", "Pow", "And", "Or", "Min", "Max"], shape::broadcast_all),
    Rule::new(&["Less", "LessOrEqual", "Greater", "GreaterOrEqual"], shape::broadcast_all),
    Rule::new(&["Add", "Mul"], shape::broadcast_all).elements(elements::grown),
    Rule::new(&["Equal"], shape::broadcast_all).elements(elements::equal),
    Rule::new(&["Where"], shape::broadcast_all).elements(elements::chosen),
    Rule::new(&["MatMul"], shape::mat_mul),
    Rule::new(&["Gemm"], shape::gemm),
    Rule::new(&["Shape"], shape::shape).elements(elements::shape),
    Rule::keeping_type(&["Softmax", "Trilu", "ScatterND", "CumSum"], shape::same),
    Rule::keeping_type(&["Clip", "InstanceNormalization"], shape::same),
    Rule::keeping_type(&["ConvTranspose", "MaxPool", "AveragePool", "Resize"], shape::same_rank),
    Rule::keeping_type(&["Conv"], border::conv),
    Rule::keeping_type(&["Pad"], border::pad),
    Rule::keeping_type(&["Reshape"], shape::reshape).elements(elements::same),
    Rule::keeping_type(&["Squeeze"], shape::squeeze).elements(elements::same),
    Rule::keeping_type(&["Unsqueeze"], shape::unsqueeze).elements(elements::same),
    Rule::keeping_type(&["Gather"], shape::gather).elements(elements::gather),
    Rule::keeping_type(&["Slice"], shape::slice).elements(elements::slice),
    Rule::keeping_type(&["GatherElements"], |query| query.shape(1)),
    Rule::keeping_type(&["GatherND"], shape::gather_nd),
    Rule::keeping_type(&["Range"], shape::range),
    Rule::keeping_type(&["Flatten"], |_| Some(vec![None; 2])),
    Rule::keeping_type(&["Transpose"], shape::transpose),
    Rule::keeping_type(&["Expand"], shape::expand),
    Rule::keeping_type(&["Tile"], shape::tile),
    Rule::keeping_type(&["ReduceMean", "ReduceSum", "ReduceMin", "ReduceMax"], shape::reduce),
    Rule { has_like_outputs: true, ..Rule::keeping_type(&["Split"], shape::split) },
    Rule::new(&["Concat"], shape::concat).dtype(dtype::of_either).elements(elements::concat),
    Rule::new(&["ConstantOfShape"], shape::filled).dtype(dtype::of_value),
    Rule::new(&["NonZero"], shape::non_zero).dtype(|_| Some(DataType::Int64)),
    Rule::new(&["RandomNormalLike", "RandomUniformLike"], shape::same).dtype(dtype::of_like),
    Rule::new(NORMALIZATIONS, shape::same).dtype(dtype::of_both),
];

const NORMALIZATIONS: &[&str] =
    &["LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"];

/// That of the standard operator `name`.
pub(super) fn rule(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.operators.contains(&name))
}

impl Rule {
    const fn new(operators: &'static [&'static str], shape: ShapeRule) -> Self {
        Self {
            operators,
            dtype: TypeRule::AskKernel,
            shape,
            elements: None,
            has_like_outputs: false,
        }
    }

    const fn keeping_type(operators: &'static [&'static str], shape: ShapeRule) -> Self {
        Self::new(operators, shape).dtype(dtype::of_first)
    }

    const fn dtype(self, rule: fn(&Query) -> Option<DataType>) -> Self {
        Self { dtype: TypeRule::Stated(rule), ..self }
    }

    const fn elements(self, rule: ElementsRule) -> Self {
        Self { elements: Some(rule), ..self }
    }
}
