//! Describes launches for people.

use opweave_kernels::Source;
use opweave_kernels::trace::{Binding, Launch, Trace};

use super::Program;
use crate::StepReport;

pub(crate) fn describe(launch: &Launch, program: &Program) -> String {
    format!("{:?}: {launch}", node_names(launch, program))
}

pub(crate) fn report(launch: &Launch, program: &Program, trace: &Trace) -> StepReport {
    StepReport {
        nodes: node_names(launch, program),
        description: describe(launch, program),
        shader: launch.shader.clone(),
        operations: launch.operations,
        bytes: launch.bindings.iter().filter_map(|binding| size(binding, trace)).sum::<usize>()
            as u64,
        time: None,
    }
}

fn node_names(launch: &Launch, program: &Program) -> Vec<String> {
    let calls = launch.nodes.iter().filter_map(|&node| program.calls.get(node as usize));
    calls.map(|call| call.name.clone()).collect()
}

fn size(binding: &Binding, trace: &Trace) -> Option<usize> {
    match binding {
        Binding::Write(buffer) | Binding::Read(Source::Device(buffer)) => {
            let contents = trace.buffer(*buffer);
            contents.dtype.size_in_bytes(contents.elements)
        }
        Binding::Read(Source::Host(data)) => Some(data.bytes().len()),
        Binding::Read(Source::Packed(packed)) => packed.size_in_bytes(),
        _ => None,
    }
}
