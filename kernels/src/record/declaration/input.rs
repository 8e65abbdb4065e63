//! Turns a node's inputs into a kernel's parameters.

use std::borrow::Cow;
use std::ops::Deref;

use crate::host::Scalar;
use crate::record::{Context, Keyed, Keying, Sequence, Tensor, Value};
use crate::types::{Result, Shape, bail, ensure, error};

/// An input whose value is needed while planning, such as the shape that Reshape is given.
///
/// `T` is `i64`, `f32`, `f64`, `bool`, a `Vec` of one of those, or a [`Shape`]. A value that
/// derives from constants and shapes costs nothing; any other makes the run wait for the GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Host<T>(pub T);

impl<T> Deref for Host<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A type that a kernel's input can have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an input of a kernel",
    note = "an input is Tensor, Host<T>, or an Option or a slice of one; mark an attribute with #[attr]"
)]
pub trait FromInput: Sized {
    /// Converts an input, which is `Value::None` if the node omits it.
    fn from_input(cx: &mut Context, value: &Value) -> Result<Self>;
}

/// Reads the input at `position`.
pub fn input<T: FromInput>(
    cx: &mut Context,
    inputs: &[&Value],
    position: usize,
    name: &str,
) -> Result<T> {
    T::from_input(cx, inputs.get(position).copied().unwrap_or(&Value::None))
        .map_err(|error| error.within(format_args!("input {position} ({name})")))
}

/// Reads the inputs from `first` on.
pub fn variadic<T: FromInput>(
    cx: &mut Context,
    inputs: &[&Value],
    first: usize,
    name: &str,
) -> Result<Vec<T>> {
    (first..inputs.len()).map(|position| input(cx, inputs, position, name)).collect()
}

impl FromInput for Value {
    fn from_input(_: &mut Context, value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl FromInput for Tensor {
    fn from_input(cx: &mut Context, value: &Value) -> Result<Self> {
        as_tensor(cx, value).map(Cow::into_owned)
    }
}

fn as_tensor<'a>(cx: &mut Context, value: &'a Value) -> Result<Cow<'a, Tensor>> {
    match value {
        Value::Tensor(tensor) => Ok(Cow::Borrowed(tensor)),
        Value::Keyed(labels @ Keyed { keying: Keying::Labels, .. }) => {
            labels.spell_out(cx).map(Cow::Owned)
        }
        Value::Keyed(_) => bail!("expected a tensor, found a map"),
        Value::Sequence(_) => bail!("expected a tensor, found a sequence"),
        Value::None => bail!("expected a tensor, but it is missing"),
    }
}

impl FromInput for Sequence {
    fn from_input(_: &mut Context, value: &Value) -> Result<Self> {
        match value {
            Value::Sequence(sequence) => Ok(sequence.clone()),
            Value::Tensor(tensor) => bail!("expected a sequence, found the tensor {tensor:?}"),
            Value::Keyed(_) => bail!("expected a sequence of tensors, found a map or labels"),
            Value::None => bail!("expected a sequence, but it is missing"),
        }
    }
}

impl<T: FromInput> FromInput for Option<T> {
    fn from_input(cx: &mut Context, value: &Value) -> Result<Self> {
        match value {
            Value::None => Ok(None),
            _ => T::from_input(cx, value).map(Some),
        }
    }
}

impl<T: FromHost> FromInput for Host<T> {
    fn from_input(cx: &mut Context, value: &Value) -> Result<Self> {
        let tensor = as_tensor(cx, value)?;
        cx.value(&tensor).map(Host)
    }
}

impl Context {
    /// The value of `tensor`, as a `Host<T>` parameter would have it.
    pub(crate) fn value<T: FromHost>(&mut self, tensor: &Tensor) -> Result<T> {
        if tensor.is_known() {
            return T::from_host(self, tensor);
        }
        let tensor = self.read(tensor)?;
        T::from_host(self, &tensor)
    }
}

/// A type that a [`Host`] input can hold.
#[diagnostic::on_unimplemented(
    message = "`Host<{Self}>` cannot be an input of a kernel",
    note = "Host holds i64, f32, f64, bool, a Vec of one of those, or a Shape"
)]
pub trait FromHost: Sized {
    /// Converts a tensor whose values are known.
    fn from_host(cx: &mut Context, tensor: &Tensor) -> Result<Self>;
}

impl FromHost for Tensor {
    fn from_host(_: &mut Context, tensor: &Tensor) -> Result<Self> {
        Ok(tensor.clone())
    }
}

impl FromHost for Shape {
    fn from_host(cx: &mut Context, tensor: &Tensor) -> Result<Self> {
        let size = |size: i64| usize::try_from(size).map_err(|_| error!("{size} is no size"));
        Vec::from_host(cx, tensor)?.into_iter().map(size).collect::<Result<Self>>()?.checked()
    }
}

macro_rules! from_host {
    ($($type:ty: $convert:expr,)*) => {$(
        impl FromHost for Vec<$type> {
            fn from_host(cx: &mut Context, tensor: &Tensor) -> Result<Self> {
                let (scalars, mut values) = (cx.scalars(tensor)?, Vec::new());
                let reserved = values.try_reserve_exact(scalars.len());
                ensure!(reserved.is_ok(), OutOfMemory, "{tensor:?} is too large for host memory");
                values.extend(scalars.map(|value| $convert(&value)));
                Ok(values)
            }
        }

        impl FromHost for $type {
            fn from_host(cx: &mut Context, tensor: &Tensor) -> Result<Self> {
                let mut values = cx.scalars(tensor)?;
                match (values.next(), values.len()) {
                    (Some(value), 0) => Ok($convert(&value)),
                    _ => bail!("expected one value, found shape {}", tensor.shape()),
                }
            }
        }
    )*};
}

from_host! {
    i64: Scalar::to_i64,
    f64: Scalar::to_f64,
    f32: |value: &Scalar| value.to_f64() as f32,
    bool: Scalar::to_bool,
    Scalar: Scalar::clone,
}
