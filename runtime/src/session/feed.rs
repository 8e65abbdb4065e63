//! Checks the inputs of a run against what the model declares.

use opweave_kernels::{Result, Shape, bail, ensure};

use crate::gpu::Device;
use crate::graph::{ValueInfo, ValueType};
use crate::model::Model;
use crate::tensor::{Storage, Tensor, Value};

/// The inputs in the model's order. `None` is an input that keeps its default.
pub(crate) fn arrange(
    model: &Model,
    device: &Device,
    given: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
) -> Result<Vec<Option<Value>>> {
    let declared = &model.0.inputs;
    let mut inputs = vec![None; declared.len()];
    for (name, value) in given {
        let (name, value) = (name.as_ref(), value.into());
        let Some(position) = declared.position(name) else {
            bail!(
                InvalidInput,
                "the model has no input {name:?}; its inputs are {:?}",
                names(model.inputs())
            )
        };
        let value = as_declared_scalar(value, declared[position].value_type());
        check(&value, declared[position].value_type(), device)
            .map_err(|error| error.within(format_args!("input {name:?}")))?;
        ensure!(
            inputs[position].replace(value).is_none(),
            InvalidInput,
            "input {name:?} is given twice"
        );
    }

    let mut missing = Vec::new();
    for (input, declared) in
        inputs.iter_mut().zip(model.inputs()).filter(|(input, _)| input.is_none())
    {
        match declared.value_type() {
            ValueType::Optional(_) => *input = Some(Value::None),
            value_type => missing.push(format!("{:?} ({value_type})", declared.name())),
        }
    }
    let plural = if missing.len() == 1 { "" } else { "s" };
    ensure!(missing.is_empty(), InvalidInput, "missing input{plural} {}", missing.join(", "));
    Ok(inputs)
}

pub(super) fn names(values: &[ValueInfo]) -> Vec<&str> {
    values.iter().map(ValueInfo::name).collect()
}

/// A declared scalar may be fed as `[1]`, as in ONNX Runtime. Rewrites rely on the declared rank.
fn as_declared_scalar(value: Value, declared: &ValueType) -> Value {
    match (declared, value) {
        (ValueType::Optional(content), value) => as_declared_scalar(value, content),
        (ValueType::Tensor { shape: Some(dims), .. }, Value::Tensor(tensor))
            if dims.is_empty() && tensor.len() == 1 =>
        {
            Value::Tensor(tensor.into_scalar())
        }
        (_, value) => value,
    }
}

fn check(value: &Value, declared: &ValueType, device: &Device) -> Result<()> {
    for tensor in value.tensors() {
        let is_foreign =
            matches!(&tensor.storage, Storage::Device { device: own, .. } if own != device);
        ensure!(!is_foreign, InvalidInput, "the tensor is on another device than the session");
    }
    match (declared, value) {
        (ValueType::Unknown, _) | (ValueType::Optional(_), Value::None) => Ok(()),
        (ValueType::Optional(content), _) => check(value, content, device),
        (ValueType::Tensor { .. }, Value::Tensor(tensor)) => check_tensor(tensor, declared, true),
        // The declared shape of a sequence's items is often that of the first alone.
        (ValueType::Sequence(item), Value::Sequence(tensors))
            if !matches!(**item, ValueType::Map { .. }) =>
        {
            tensors.iter().try_for_each(|tensor| check_tensor(tensor, item, false))
        }
        (ValueType::Map { .. }, Value::Map(map)) => check_map(map.keys(), map.values(), declared),
        (ValueType::Sequence(item), Value::Maps(maps)) => {
            check_map(maps.keys(), maps.values(), item)
        }
        (_, Value::Map(_)) => bail!(InvalidInput, "expected {declared}, got a map"),
        (_, Value::Maps(_)) => bail!(InvalidInput, "expected {declared}, got a sequence of maps"),
        (_, Value::Tensor(tensor)) => {
            bail!(InvalidInput, "expected {declared}, got {}", describe(tensor))
        }
        (_, Value::Sequence(_)) => bail!(InvalidInput, "expected {declared}, got a sequence"),
        (_, Value::None) => bail!(InvalidInput, "expected {declared}, got nothing"),
    }
}

fn check_map(keys: &Tensor, values: &Tensor, declared: &ValueType) -> Result<()> {
    let fits = match declared {
        ValueType::Map { key, value } => {
            *key == keys.dtype() && check_tensor(values, value, false).is_ok()
        }
        other => *other == ValueType::Unknown,
    };
    let (key, value) = (keys.dtype(), values.dtype());
    ensure!(fits, InvalidInput, "wrong type: expected {declared}, got map<{key}, {value}>");
    Ok(())
}

fn check_tensor(tensor: &Tensor, declared: &ValueType, with_shape: bool) -> Result<()> {
    let fault = declared.misfit(tensor.dtype(), tensor.shape());
    let Some(fault) = fault.filter(|&fault| with_shape || fault == "type") else { return Ok(()) };
    bail!(InvalidInput, "wrong {fault}: expected {declared}, got {}", describe(tensor))
}

fn describe(tensor: &Tensor) -> String {
    format!("{}{}", tensor.dtype(), Shape::from(tensor.shape()))
}
