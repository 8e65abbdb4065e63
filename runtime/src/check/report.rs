//! What a check has found.

use serde::Serialize;

/// The result of a [`Check`](super::Check). It serializes as `opweave check --json` prints it.
///
/// It displays as the finding, and a table of the nodes at which the error grows. With `{:#}` the
/// table has every node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the session was compared with.
    pub reference: String,
    /// The first thing that goes wrong, if anything does.
    pub finding: Option<Finding>,
    /// The nodes whose results are too large for their type `float16`.
    pub overflows: Vec<String>,
    /// Those and their readers: what to [keep in `float32`](crate::SessionBuilder::keep_in_float32).
    pub float32_nodes: Vec<String>,
    /// The results of the nodes, in order. Those that rewrites make needless are left out.
    pub values: Vec<ValueReport>,
    /// The outputs of an ordinary run, in which nodes are fused.
    pub outputs: Vec<OutputReport>,
}

/// The first thing that goes wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub cause: Cause,
    /// The name of the node, unless the cause is [`Fusion`](Cause::Fusion).
    pub node: Option<String>,
    /// All of it in a sentence.
    pub message: String,
}

/// Why a result is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// It is too large for `float16`.
    Overflow,
    /// It holds NaN or infinity. A mask of negative infinities is no fault.
    NotFinite,
    /// The reference makes something else of the same inputs.
    OwnError,
    /// Each node is within the tolerance, but their errors add up or are amplified.
    Inherited,
    /// The nodes are right one by one, but an ordinary run is not.
    Fusion,
}

/// One result of a node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValueReport {
    /// The node's name, or else that of its first output.
    pub node: String,
    /// Its operator.
    pub operator: String,
    /// What computes it in the session, if a rewrite has put that in the place of the node.
    pub rewritten_as: Option<String>,
    /// The name of the value, unless it lies within a function.
    pub name: Option<String>,
    /// Its type and shape, as in `float16[1, 1000]`.
    pub value_type: String,
    /// Its largest finite magnitude.
    pub largest: f64,
    /// That of the reference's value.
    pub largest_in_reference: f64,
    /// How many of its elements are NaN.
    pub nan: usize,
    /// How many are infinite.
    pub infinite: usize,
    /// Its largest difference from the reference, as a share of the largest magnitude in either.
    /// Another shape, and NaN or infinity in only one of them, count as 1.
    pub error: f64,
    /// The same, from what the reference makes of the session's inputs to this node.
    pub own_error: f64,
    /// How far the errors of those inputs alone take the reference.
    pub inherited_error: f64,
    /// The error above which it strays.
    pub tolerance: f64,
    /// What goes wrong in this very node.
    pub fault: Option<Cause>,
    /// Why it could not be compared. The reference then goes on from the session's value.
    pub unchecked: Option<String>,
}

/// An output of the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputReport {
    /// Its name.
    pub name: String,
    /// Its [error](ValueReport::error) in an ordinary run, unless a random node precedes it.
    pub error: Option<f64>,
    /// The same when the nodes are run one by one.
    pub error_node_by_node: Option<f64>,
    /// The error above which it strays.
    pub tolerance: f64,
}

impl Finding {
    pub(super) fn first(values: &[ValueReport], outputs: &[OutputReport]) -> Option<Self> {
        if let Some((value, cause)) = values.iter().find_map(|it| Some((it, it.fault?))) {
            return Some(Self::at(value, cause));
        }
        let output = outputs.iter().find(|it| it.error > Some(it.tolerance))?;
        let is_inherited = output.error_node_by_node > Some(output.tolerance);
        match values.iter().find(|it| it.error > it.tolerance).filter(|_| is_inherited) {
            Some(value) => Some(Self::at(value, Cause::Inherited)),
            None => {
                let (name, error) = (&output.name, output.error?);
                let message = format!(
                    "the nodes agree one by one, but where they are fused the output {name:?} \
                     strays by {error:.1e}"
                );
                Some(Self { cause: Cause::Fusion, node: None, message })
            }
        }
    }

    fn at(value: &ValueReport, cause: Cause) -> Self {
        let ValueReport { node, nan, infinite, error, own_error, tolerance, .. } = value;
        let fact = match cause {
            Cause::Overflow => format!(
                "overflows: its result reaches {:.1e}, and float16 ends at 65504",
                value.largest_in_reference
            ),
            Cause::NotFinite => format!(
                "gives {nan} NaN and {infinite} infinite elements in {}, {}",
                value.value_type,
                match own_error > tolerance {
                    true => "which the reference does not from the same inputs",
                    false => "as the reference does from the same inputs",
                }
            ),
            Cause::OwnError => format!(
                "strays by {own_error:.1e} from what the reference makes of the same inputs; \
                 the tolerance is {tolerance:.0e}"
            ),
            Cause::Inherited | Cause::Fusion => format!(
                "is the first to stray, by {error:.1e}, but has inherited that: \
                 no node is wrong, and the model amplifies their rounding"
            ),
        };
        let message = format!("node {node:?} ({}) {fact}", value.kind());
        Self { cause, node: Some(node.clone()), message }
    }
}

impl ValueReport {
    /// Its operator, with what a rewrite has made of it.
    pub(super) fn kind(&self) -> String {
        let operator = self.operator.escape_debug();
        match &self.rewritten_as {
            Some(other) => format!("{operator} as {}", other.escape_debug()),
            None => operator.to_string(),
        }
    }
}
