//! Reads a model, and describes it in plain objects.

use js_sys::{Array, Object, Reflect, Uint8Array};
use opweave::{Dim, Limits, UnsupportedOperator, ValueInfo, ValueType};
use wasm_bindgen::prelude::*;

use crate::Result;

/// A model that has been read and checked.
#[wasm_bindgen]
pub struct Model(pub(crate) opweave::Model);

#[wasm_bindgen]
impl Model {
    /// Parses a `.onnx` file. `files` are its external data, which it knows by `locations`.
    #[wasm_bindgen(constructor)]
    pub fn new(bytes: &Uint8Array, locations: Vec<String>, files: Vec<Uint8Array>) -> Result<Self> {
        let files = files.iter().map(copy_in).collect::<Result<Vec<_>>>()?;
        let files = locations.into_iter().zip(files);
        Ok(Self(opweave::Model::from_bytes_with_data(copy_in(bytes)?, files, Limits::new())?))
    }

    /// A `ModelInfo`.
    #[wasm_bindgen(unchecked_return_type = "unknown")]
    pub fn describe(&self) -> JsValue {
        let model = &self.0;
        let metadata = model.metadata();
        let producer = format!("{} {}", metadata.producer_name(), metadata.producer_version());
        let opset = |(domain, version): (&str, u32)| {
            object(&[("domain", domain.into()), ("version", version.into())])
        };
        object(&[
            ("producer", producer.trim().into()),
            ("nodeCount", model.node_count().into()),
            ("opsets", array(model.opsets().map(opset))),
            ("inputMetadata", array(model.inputs().iter().map(value))),
            ("outputMetadata", array(model.outputs().iter().map(value))),
            ("unsupportedOperators", array(model.unsupported_operators().iter().map(operator))),
        ])
    }
}

/// Copies into the module's memory, where a file that does not fit must not end the module.
pub fn copy_in(source: &Uint8Array) -> Result<Vec<u8>> {
    let size = source.length() as usize;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| {
        JsError::new(&format!("WebAssembly's memory has no room for {size} more bytes"))
    })?;
    source.copy_to_uninit(&mut bytes.spare_capacity_mut()[..size]);
    // SAFETY: the first `size` bytes have just been written.
    unsafe { bytes.set_len(size) };
    Ok(bytes)
}

fn value(info: &ValueInfo) -> JsValue {
    let name = ("name", info.name().into());
    let ValueType::Tensor { dtype, shape } = info.value_type() else {
        let (name, is_tensor) = ([name], [("isTensor", false.into())]);
        return object(&[&name[..], &is_tensor, &map_fields(info.value_type(), false)].concat());
    };
    let size = |dim: &Dim| match dim {
        Dim::Fixed(size) => JsValue::from(*size),
        Dim::Named(name) => name.into(),
        _ => "".into(),
    };
    let shape = array(shape.iter().flatten().map(size));
    object(&[name, ("isTensor", true.into()), ("type", dtype.as_str().into()), ("shape", shape)])
}

/// Empty unless it is a map, or a sequence of maps.
fn map_fields(declared: &ValueType, is_sequence: bool) -> Vec<(&'static str, JsValue)> {
    match declared {
        ValueType::Sequence(item) if !is_sequence => map_fields(item, true),
        ValueType::Map { key, value } if let ValueType::Tensor { dtype, .. } = **value => vec![
            ("isSequence", is_sequence.into()),
            ("keyType", key.as_str().into()),
            ("valueType", dtype.as_str().into()),
        ],
        _ => Vec::new(),
    }
}

fn operator(missing: &UnsupportedOperator) -> JsValue {
    object(&[
        ("domain", missing.domain().into()),
        ("name", missing.name().into()),
        ("opset", missing.opset().into()),
        ("nodeCount", missing.node_count().into()),
    ])
}

fn array(items: impl Iterator<Item = JsValue>) -> JsValue {
    items.collect::<Array>().into()
}

fn object(fields: &[(&str, JsValue)]) -> JsValue {
    let object = Object::new();
    for (key, value) in fields {
        // A new object takes any field.
        drop(Reflect::set(&object, &(*key).into(), value));
    }
    object.into()
}
