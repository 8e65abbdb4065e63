//! Keeps an author's kernel from using a tensor after the call that it belongs to.
//!
//! A view names its buffer by number. In another call that number may mean a smaller buffer, or
//! none, and built-in shaders have no bounds checks. Known values are the same in every call.

use smallvec::SmallVec;

use super::declaration::{Attributes, Kernel, Outcome};
use super::tensor::Loan;
use super::{Context, Tensor, Value};
use crate::ir::Source;
use crate::types::{Result, ensure};

impl Kernel {
    /// Calls a kernel that may not be pure, and fails if it uses a tensor of an earlier call.
    #[doc(hidden)]
    pub fn call_guarded(
        self,
        cx: &mut Context,
        inputs: &[&Value],
        attributes: &Attributes,
    ) -> Result<Outcome> {
        cx.loan = Some(Loan::next());
        let lend = |value: &&Value| match value {
            Value::Tensor(tensor) => Value::Tensor(cx.lend(tensor.clone())),
            other => (*other).clone(),
        };
        let inputs: SmallVec<[Value; 4]> = inputs.iter().map(lend).collect();
        let inputs: SmallVec<[&Value; 4]> = inputs.iter().collect();
        let outcome = self.call(cx, &inputs, attributes).and_then(|outcome| cx.take_back(outcome));
        cx.loan = None;
        outcome
    }
}

impl Context {
    /// Marks a tensor as belonging to the current call, if that is an author's.
    pub(super) fn lend(&self, tensor: Tensor) -> Tensor {
        let loan = self.loan.filter(|_| matches!(tensor.source, Source::Device(_)));
        Tensor { loan, ..tensor }
    }

    pub(super) fn ensure_own(&self, tensor: &Tensor) -> Result<()> {
        ensure!(
            tensor.loan.is_none() || tensor.loan == self.loan,
            "the tensor {tensor:?} was kept from another trace, or another call of a kernel; \
             it is valid only in the call that was given it or computed it"
        );
        Ok(())
    }

    fn take_back(&self, mut outcome: Outcome) -> Result<Outcome> {
        let Outcome::Values(values) = &mut outcome else { return Ok(outcome) };
        for value in values {
            if let Value::Tensor(tensor) = value {
                self.ensure_own(tensor)?;
                tensor.loan = None;
            }
        }
        Ok(outcome)
    }
}
