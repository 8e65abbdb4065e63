//! What a kernel can return.

use smallvec::{SmallVec, smallvec};

use super::Subgraph;
use crate::{Context, Result, Sequence, Tensor, Value};

/// What calling a kernel leads to.
pub enum Outcome {
    /// The node's outputs.
    Values(SmallVec<[Value; 1]>),
    /// The outputs depend on subgraphs.
    Flow(Box<dyn Flow>),
}

/// Control flow in progress. The runtime traces each subgraph that it asks for.
pub trait Flow: Send {
    /// Takes the outputs of the last call, `None` at first, and says what comes next.
    ///
    /// Like a kernel, it is called again after a readback, so it changes its state only once
    /// nothing can fail any more.
    fn advance(&mut self, cx: &mut Context, results: Option<&[Value]>) -> Result<Next>;

    /// The tensors that it keeps between calls, which must outlast a readback.
    fn held(&self) -> Vec<&Tensor>;
}

/// What a [`Flow`] does next.
pub enum Next {
    /// Runs a subgraph on these inputs.
    Call(Subgraph, Vec<Value>),
    /// Ends with these outputs of the node.
    Done(Vec<Value>),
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

impl IntoOutputs for Box<dyn Flow> {
    fn into_outputs(self) -> Outcome {
        Outcome::Flow(self)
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
