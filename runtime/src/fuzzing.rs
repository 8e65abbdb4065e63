//! What the targets in `runtime/fuzz` call. Only a fuzzer's build has it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use opweave_kernels::registry::Registry;
use opweave_kernels::trace::{Buffer, Input, Trace};
use opweave_kernels::{Capabilities, DataType, HostData, Result, Shape, Value, bail};

use crate::plan::{Interrupt, Pause, Program, Tracer};
use crate::{Dim, Model, ValueType, session};

/// Loops may be endless.
const MAX_CALLS: usize = 500;
const FREE_SIZE: usize = 3;

/// Prepares `model` and plans a run for the baseline tier, without a GPU.
pub fn plan(model: &Model, optimizes: bool) -> Result<()> {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(&[]));
    let limits = &model.0.limits;
    let program = session::compile(model, model.inputs().len(), &REGISTRY, optimizes, limits)?;

    let mut trace = Trace::new(Capabilities::BASELINE, optimizes);
    let inputs =
        model.inputs().iter().map(|input| declare(&mut trace, input.value_type(), &program));
    let inputs = inputs.collect::<Result<_>>()?;
    let wanted: Vec<_> = (0..model.outputs().len()).map(|position| (position, false)).collect();
    let mut tracer = Tracer::new(&program, trace, inputs, &wanted);
    let calls = AtomicUsize::new(0);
    let is_spent = move || calls.fetch_add(1, Ordering::Relaxed) > MAX_CALLS;
    let interrupt = Interrupt { condition: Some(Arc::new(is_spent)), deadline: None };
    loop {
        match tracer.resume(&interrupt)? {
            Pause::Done(outputs) => {
                let mut results: Vec<_> = outputs.iter().flat_map(|x| x.buffers()).collect();
                results.sort_unstable();
                results.dedup();
                return tracer.trace.take_launches(&results).map(drop);
            }
            Pause::Needs(demand) => {
                let buffer = tracer.trace.buffer(demand.buffer);
                limits.check_size(buffer.dtype, buffer.elements)?;
                limits.allowance().spend(buffer.elements)?;
                let data = ones(buffer)?;
                tracer.trace.supply(demand, data.into());
            }
            Pause::Full => return Ok(()),
        }
    }
}

fn declare(trace: &mut Trace, declared: &ValueType, program: &Program) -> Result<Value> {
    let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size } else { FREE_SIZE };
    Ok(match declared {
        ValueType::Tensor { dtype, shape } => {
            let shape: Shape = shape.iter().flatten().map(size).collect();
            program.limits.check_tensor(*dtype, &shape)?;
            trace.input(&Input::dense(shape, *dtype))?.1.into()
        }
        ValueType::Sequence(item) => {
            let items = [declare(trace, item, program)?, declare(trace, item, program)?];
            Arc::new(items.iter().flat_map(Value::tensors).cloned().collect::<Vec<_>>()).into()
        }
        ValueType::Optional(content) => declare(trace, content, program)?,
        _ => bail!("no input can be made for {declared}"),
    })
}

/// Stands for what the GPU would have computed.
fn ones(Buffer { dtype, elements, .. }: Buffer) -> Result<HostData> {
    HostData::from_bytes(DataType::Uint8, elements, vec![1; elements].into())?.cast(dtype)
}
