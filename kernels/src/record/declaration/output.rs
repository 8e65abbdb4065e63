//! What a kernel can return.

use smallvec::{SmallVec, smallvec};

use super::Subgraph;
use crate::record::{Carry, Context, Sequence, Tensor, Value};
use crate::types::Result;

/// What calling a kernel leads to.
pub enum Outcome {
    /// The node's outputs.
    Values(SmallVec<[Value; 1]>),
    /// The outputs depend on a subgraph, which the runtime traces first.
    Call(Box<SubgraphCall>),
}

/// A kernel's request for the outputs of a subgraph.
pub struct SubgraphCall {
    /// The subgraph.
    pub graph: Subgraph,
    /// Its inputs.
    pub arguments: Vec<Value>,
    /// Nothing runs, as in a loop of no iterations. Each result is a stack of no outputs: it has
    /// the type of the output, and the shape `[0, ...]`.
    pub is_skipped: bool,
    /// What becomes of the results.
    pub then: Box<dyn Flow>,
}

/// The rest of a node's work, once its subgraph has returned.
///
/// Like a kernel, it is called again after a readback. So it never changes: it hands its next state
/// to the next call.
pub trait Flow: Send + Sync {
    /// Takes the outputs of the subgraph.
    fn resume(&self, cx: &mut Context, results: &[Value]) -> Result<Outcome>;

    /// A copy in which `carry` has replaced each tensor that it keeps. Only those outlast a readback.
    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow>;
}

impl Subgraph {
    /// Runs this graph on `arguments`, and gives the results to `then`.
    pub(crate) fn call(self, arguments: Vec<Value>, then: impl Flow + 'static) -> Outcome {
        let then = Box::new(then);
        Outcome::Call(Box::new(SubgraphCall { graph: self, arguments, is_skipped: false, then }))
    }

    /// Like [`call`](Self::call), but the call [is skipped](SubgraphCall::is_skipped).
    pub(crate) fn skip(self, arguments: Vec<Value>, then: impl Flow + 'static) -> Outcome {
        let then = Box::new(then);
        Outcome::Call(Box::new(SubgraphCall { graph: self, arguments, is_skipped: true, then }))
    }
}

/// A type that a kernel can return.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot return `{Self}`",
    note = "a kernel returns a Tensor, a tuple of Tensor and Option<Tensor>, or a Vec<Tensor>"
)]
pub trait IntoOutputs {
    /// The node's outputs, in order.
    fn into_outputs(self) -> Outcome;
}

macro_rules! single_outputs {
    ($($type:ty),*) => {$(
        impl IntoOutputs for $type {
            fn into_outputs(self) -> Outcome {
                Outcome::Values(smallvec![self.into()])
            }
        }
    )*};
}

single_outputs!(Tensor, Sequence, Value);

impl<T: Into<Value>> IntoOutputs for Vec<T> {
    fn into_outputs(self) -> Outcome {
        Outcome::Values(self.into_iter().map(Into::into).collect())
    }
}

impl IntoOutputs for Outcome {
    fn into_outputs(self) -> Outcome {
        self
    }
}

macro_rules! tuple_outputs {
    ($(($($type:ident $position:tt),*))*) => {$(
        impl<$($type: Into<Value>),*> IntoOutputs for ($($type,)*) {
            fn into_outputs(self) -> Outcome {
                Outcome::Values(smallvec![$(self.$position.into()),*])
            }
        }
    )*};
}

tuple_outputs! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
}
