//! What nearly every file of kernels uses.

pub(crate) use opweave_macros::kernel;

pub(crate) use super::{Context, Expr, Host, Tensor};
pub(crate) use crate::types::{DataType, Result, Shape, bail, ensure, error};
