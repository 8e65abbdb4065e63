//! Runs a model.

use std::rc::Rc;

use js_sys::{Array, Function};
use opweave::{Map, Maps, RunOptions, Value};
use wasm_bindgen::prelude::*;

use crate::Result;
use crate::device::Device;
use crate::kernel::Kernel;
use crate::model::Model;
use crate::task::Task;
use crate::tensor::Tensor;

/// A model that is ready to run. A run in flight outlives it.
#[wasm_bindgen]
pub struct Session(Rc<opweave::Session>);

#[wasm_bindgen]
impl Session {
    /// Gives a `Session`.
    pub fn build(device: &Device, model: &Model, optimizes: bool, kernels: Vec<Kernel>) -> Task {
        let builder = opweave::Session::builder().device(device.0.clone()).optimize(optimizes);
        let builder = kernels.into_iter().fold(builder, |builder, it| builder.kernel(it.0));
        let model = model.0.clone();
        Task::new(async { Ok(Self(Rc::new(builder.build_async(model).await?))) })
    }

    /// Gives a `Tensor` for each of `outputs`, or `null` for an empty optional. Maps are
    /// two tensors, the keys and the values: in an array as an output, and under the same name
    /// twice as an input.
    ///
    /// The run ends early once `is_terminated` says so, or throws.
    pub fn run(
        &self,
        names: Vec<String>,
        inputs: Vec<Tensor>,
        outputs: Vec<String>,
        on_device: Vec<String>,
        #[wasm_bindgen(unchecked_param_type = "() => boolean")] is_terminated: Function,
    ) -> Task {
        let session = self.0.clone();
        let is_terminated = move || is_terminated.call0(&JsValue::NULL) != Ok(JsValue::FALSE);
        let options = RunOptions::new().outputs(outputs).cancel_when(is_terminated);
        let options = on_device.into_iter().fold(options, RunOptions::keep_on_device);
        Task::new(async move {
            let outputs = session.run_async(values(names, inputs)?, &options).await?;
            outputs.into_iter().map(output).collect::<Result<Array>>()
        })
    }
}

fn values(names: Vec<String>, tensors: Vec<Tensor>) -> Result<Vec<(String, Value)>> {
    let (mut given, mut values) = (names.into_iter().zip(tensors).peekable(), Vec::new());
    while let Some((name, Tensor(first))) = given.next() {
        let value = match given.next_if(|(next, _)| *next == name) {
            None => first.into(),
            Some((_, Tensor(rows))) if rows.shape().len() == 2 => Maps::new(first, rows)?.into(),
            Some((_, Tensor(row))) => Map::new(first, row)?.into(),
        };
        values.push((name, value));
    }
    Ok(values)
}

fn output((name, value): (String, Value)) -> Result<JsValue> {
    let pair = |keys: &opweave::Tensor, values: &opweave::Tensor| {
        Ok(Array::of2(&Tensor(keys.clone()).into(), &Tensor(values.clone()).into()).into())
    };
    match value {
        Value::Map(map) => pair(map.keys(), map.values()),
        Value::Maps(maps) => pair(maps.keys(), maps.values()),
        Value::Tensor(tensor) => Ok(Tensor(tensor).into()),
        Value::None => Ok(JsValue::NULL),
        _ => Err(JsError::new(&format!(
            "the output {name:?} is a sequence of tensors, which JavaScript cannot fetch"
        ))),
    }
}
