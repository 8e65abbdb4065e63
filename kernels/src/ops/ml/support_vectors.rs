//! How like its support vectors a machine finds a row.

use opweave_macros::Named;

use super::linear::float_samples;
use super::scores::weight;
use crate::primitives::concat;
use crate::record::NodeAttributes;
use crate::record::prelude::*;

/// The likeness of a row `x` and a support vector `v`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum SvmKernel {
    /// `x·v`
    #[default]
    Linear = 0,
    /// `(gamma x·v + coef0) ^ degree`
    Poly = 1,
    /// `exp(-gamma |x - v|²)`
    Rbf = 2,
    /// `tanh(gamma x·v + coef0)`
    Sigmoid = 3,
}

pub(super) struct SupportVectors {
    /// `[vectors, features]`
    vectors: Tensor,
    kernel: SvmKernel,
    /// `gamma`, `coef0` and `degree`
    parameters: [f32; 3],
}

impl SupportVectors {
    /// The most likenesses that are stored at once.
    const MAX_STORED: usize = 1 << 24;
    /// The most terms of their sums in one dispatch.
    const MAX_TERMS: usize = 1 << 30;

    pub fn new(attributes: NodeAttributes, count: usize) -> Result<Self> {
        let numbers: &[f32] = attributes.list("support_vectors")?;
        let fits = !numbers.is_empty() && numbers.len().is_multiple_of(count);
        ensure!(
            fits,
            InvalidModel,
            "{} numbers do not make {count} support vectors",
            numbers.len()
        );
        let parameters = match attributes.list("kernel_params")? {
            [] => [0.0; 3],
            &[gamma, coef0, degree] => [gamma, coef0, degree],
            other => bail!(InvalidModel, "kernel_params {other:?} are not gamma, coef0 and degree"),
        };
        let kernel = attributes.get("kernel_type")?.unwrap_or_default();
        Ok(Self { vectors: weight([count, numbers.len() / count], numbers)?, kernel, parameters })
    }

    /// Gives `weigh` the likenesses `[rows, vectors]` of some rows at a time, and joins its results.
    pub fn weighed(
        &self,
        cx: &mut Context,
        x: &Tensor,
        weigh: &dyn Fn(&mut Context, &Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let shape = self.vectors.shape();
        let x = float_samples(cx, x, shape[1])?;
        let step = (Self::MAX_STORED / shape[0]).min(Self::MAX_TERMS / shape.elements()).max(1);
        let (rows, mut parts) = (x.shape()[0], Vec::new());
        for first in (0..rows.max(1)).step_by(step) {
            let likenesses = self.likenesses(cx, &x.narrow(0, first, step.min(rows - first))?)?;
            parts.push(weigh(cx, &likenesses)?);
        }
        concat(cx, &parts, 0)
    }

    fn likenesses(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        let [gamma, coef0, degree] = self.parameters;
        let mut products = || cx.matmul(x, &self.vectors.permute(&[1, 0])?).map(Expr::from);
        let likenesses = match self.kernel {
            SvmKernel::Linear => products()?,
            SvmKernel::Poly => power(products()? * gamma + coef0, degree),
            SvmKernel::Sigmoid => (products()? * gamma + coef0).tanh(),
            // From products, the distances of near points that are far from zero would cancel.
            SvmKernel::Rbf => {
                let differences = x.unsqueeze(&[1])?.expr() - &self.vectors;
                (cx.sum(differences.square(), &[2])?.pick(2, 0)?.expr() * -gamma).exp()
            }
        };
        cx.map(likenesses)
    }
}

/// Products are more exact than a GPU's `pow`, and the sums that follow cancel much.
fn power(base: Expr, degree: f32) -> Expr {
    match (1..=8_u8).find(|&whole| f32::from(whole) == degree) {
        Some(whole) => (1..whole).fold(base.clone(), |product, _| product * &base),
        None => base.pow(degree),
    }
}
