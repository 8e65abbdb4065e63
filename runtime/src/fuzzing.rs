//! What the targets in `runtime/fuzz` call. Only a fuzzer's build has it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use opweave_kernels::registry::Registry;
use opweave_kernels::trace::{BufferSpec, Input};
use opweave_kernels::{DataLocation, DataType, HostData, Result, Shape, Value, bail};

use crate::graph::{Dim, Limits, ValueType};
use crate::model::Model;
use crate::plan::{
    Ending, Given, Interrupt, Observer, Planner, Program, Query, Settings, Signature, Wanted,
};

/// Loops may be endless.
const MAX_CALLS: usize = 500;
const FREE_SIZE: usize = 3;

/// Prepares `model` and plans a run for the baseline tier, without a GPU.
pub fn plan(model: &Model, optimizes: bool) -> Result<()> {
    let (registry, limits, count) = (Registry::new(&[]), model.0.limits, model.inputs().len());
    let module = model.prepare(count, &registry, optimizes, &limits)?;
    let program = Program::new(&module, vec![Value::None; count], &registry, limits)?;
    let planner = Planner::new(program, Settings { fuses: optimizes, ..Settings::BASELINE });

    let mut tensors = Vec::new();
    let declare = |declared| declare(declared, &limits, &mut tensors);
    let inputs = model.inputs().iter().map(|input| input.value_type()).map(declare);
    let wanted = |position| Wanted { position, on_device: false };
    let signature = &Signature {
        inputs: inputs.collect::<Result<_>>()?,
        locations: vec![DataLocation::GpuBuffer; tensors.len()],
        tensors,
        outputs: (0..model.outputs().len()).map(wanted).collect(),
        is_logged: false,
    };
    let calls = AtomicUsize::new(0);
    let is_spent = move || calls.fetch_add(1, Ordering::Relaxed) > MAX_CALLS;
    let interrupt = &Interrupt { condition: Some(Arc::new(is_spent)), deadline: None };
    let host_inputs = &Default::default();
    let mut resumption = None;
    loop {
        let query = Query { signature, host_inputs, resumption: resumption.as_ref(), interrupt };
        let plan = planner.explain(query, &mut Observer::default())?;
        let Ending::Handover(handover) = &plan.ending else { return Ok(()) };
        let answer = plan.segment.downloads.first().map(|&it| ones(it, &limits)).transpose()?;
        resumption = Some(handover.resume(resumption.as_ref(), answer.map(Arc::new)));
    }
}

/// Makes up an input, and adds its tensors.
fn declare(declared: &ValueType, limits: &Limits, tensors: &mut Vec<Input>) -> Result<Given> {
    let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size } else { FREE_SIZE };
    match declared {
        ValueType::Tensor { dtype, shape } => {
            let shape: Shape = shape.iter().flatten().map(size).collect();
            limits.check_tensor(*dtype, &shape)?;
            tensors.push(Input::dense(shape, *dtype));
            Ok(Given::Tensor)
        }
        ValueType::Sequence(item) => {
            let before = tensors.len();
            (0..2).try_for_each(|_| declare(item, limits, tensors).map(drop))?;
            Ok(Given::Sequence(tensors.len() - before))
        }
        ValueType::Optional(content) => declare(content, limits, tensors),
        _ => bail!("no input can be made for {declared}"),
    }
}

/// Stands for what the GPU would have computed.
fn ones(BufferSpec { dtype, elements, .. }: BufferSpec, limits: &Limits) -> Result<HostData> {
    limits.check_size(dtype, elements)?;
    limits.allowance().spend(elements)?;
    HostData::from_bytes(DataType::Uint8, elements, vec![1; elements].into())?.cast(dtype)
}
