//! If.

use crate::record::prelude::*;
use crate::record::{Carry, Flow, Outcome, Subgraph, Value};

#[kernel(domain = "ai.onnx", op = "If", since = 1, note = "the host reads the condition")]
fn branch(
    cx: &mut Context,
    cond: Host<bool>,
    #[attr] then_branch: Subgraph,
    #[attr] else_branch: Subgraph,
) -> Result<Outcome> {
    let taken = if *cond { then_branch } else { else_branch };
    let (given, wanted) = (taken.outputs, cx.output_count());
    ensure!(given >= wanted, InvalidModel, "the branch has {given} outputs, not {wanted}");
    Ok(taken.call(Vec::new(), Return))
}

/// Makes a subgraph's outputs those of the node.
struct Return;

impl Flow for Return {
    fn resume(&self, _: &mut Context, results: &[Value]) -> Result<Outcome> {
        Ok(Outcome::Values(results.into()))
    }

    fn carried(&self, _: &mut Carry) -> Box<dyn Flow> {
        Box::new(Self)
    }
}
