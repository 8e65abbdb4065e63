//! Does without the dispatches that only copy rows, as Concat and Split need them.
//!
//! The dispatch that computes a tensor stores each quad in its place in the copy too, and in the
//! tensor itself only if something else reads that. Its template does not notice. Every buffer stays
//! dense, and no dispatch binds one for both reading and writing.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Target;
use super::fused::{Fused, MAP};
use crate::ir::{
    Action, BufferId, Field, Formula, Forwarding, Invocation, Leaf, Port, Role, Source, Transfer,
    Uniform,
};
use crate::types::{DataType, Run};

/// The ports for the copies of one tensor, all of which are alive from the time that it is computed.
const TARGETS: [&str; 4] = ["forward0", "forward1", "forward2", "forward3"];
/// To spare a map of fewer elements is not worth another shader.
const LEAST_MAPPED: usize = 1 << 18;

/// How much of a trace the dispatches are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// The steps of one launch of a whole. Any other parts of its copies are other launches' work.
    Launch,
}

/// Rows of a buffer, and where a copy has them. All numbers count elements, and are whole quads.
#[derive(Clone, Copy)]
struct Part {
    source: BufferId,
    source_start: usize,
    source_pitch: usize,
    rows: usize,
    width: usize,
    start: usize,
    pitch: usize,
}

/// A dispatch and its port, which writes each element of a buffer in quads.
type Producer = (usize, usize);

/// `results` stay in memory. `bindings` is the most that a shader may have.
pub(crate) fn forward(
    dispatches: &mut Vec<Fused>,
    results: &[BufferId],
    target: Target,
    bindings: usize,
    extent: Extent,
) {
    let copies =
        dispatches.iter().enumerate().filter_map(|(position, Fused { invocation, .. })| {
            Some((position, parts_of(invocation, target, extent)?))
        });
    let copies: Vec<_> = copies.collect();
    if copies.is_empty() {
        return;
    }
    let mut producers = find_producers(dispatches, target);
    let mut spared = FxHashSet::default();
    for (position, (output, parts)) in copies {
        let is_here =
            |part: &&Part| extent == Extent::Whole || producers.contains_key(&part.source);
        let with_producer = |part: &Part| Some((*part, (*producers.get(&part.source)?)?));
        let here = parts.iter().filter(is_here).map(with_producer);
        let Some(here) = here.collect::<Option<SmallVec<[_; 6]>>>() else { continue };
        let has_room = |&(_, own): &(Part, Producer)| {
            let added = here.iter().filter(|(_, other)| other.0 == own.0);
            added.clone().all(|(_, other)| *other == own)
                && can_forward(
                    &dispatches[own.0].invocation,
                    own.1,
                    added.count(),
                    target,
                    bindings,
                )
        };
        if here.is_empty() || !here.iter().all(has_room) {
            continue;
        }
        let (earlier, later) = dispatches.split_at_mut(position);
        for (part, (producer, port)) in here {
            add_target(&mut earlier[producer].invocation, port, part, output);
            take_credit(&mut earlier[producer], &later[0], parts.len());
        }
        producers.insert(output, None);
        spared.insert(position);
    }
    if !spared.is_empty() {
        let mut positions = 0..;
        dispatches.retain(|_| positions.next().is_some_and(|at| !spared.contains(&at)));
        drop_unread(dispatches, results);
    }
}

/// The buffer that a dispatch fills and its parts, if it only copies them.
fn parts_of(copy: &Invocation, target: Target, extent: Extent) -> Option<(BufferId, Vec<Part>)> {
    let (output, inputs) = copy.ports.split_last()?;
    let is_map = std::ptr::eq(copy.template, &MAP)
        && (extent == Extent::Launch || output.elements >= LEAST_MAPPED);
    let widths = if is_map { &[output.elements][..] } else { &copy.joined_widths };
    let Role::Output { buffer, .. } = output.role else { return None };
    let dtype = target.buffers[buffer.index()].dtype;
    let is_plain = !widths.is_empty()
        && output.formula.instructions.len() == 1
        && output.formula.dtype() == dtype
        && matches!(dtype, DataType::Float32 | DataType::Float16 | DataType::Bfloat16)
        && target.pages().of_buffer(buffer) == 1;
    is_plain.then_some(())?;

    let (pitch, mut start) = (widths.iter().sum(), 0);
    let part = |(input, &width): (&Port, &usize)| {
        let leaf = plain_leaf(&input.formula).filter(|leaf| leaf.dtype == dtype)?;
        start += width;
        let part = Part::new(leaf, input.elements, width, start - width, pitch)?;
        (target.buffers[part.source.index()].dtype == dtype).then_some(part)
    };
    Some((buffer, inputs.iter().zip(widths).map(part).collect::<Option<_>>()?))
}

fn plain_leaf(formula: &Formula) -> Option<&Leaf> {
    match (&formula.instructions[..], &formula.leaves[..]) {
        ([only], [leaf]) if matches!(only.action, Action::Load { .. }) => Some(leaf),
        _ => None,
    }
}

impl Part {
    /// The `elements` of `leaf` go to rows of `width` that begin at `start` and are `pitch` apart.
    fn new(leaf: &Leaf, elements: usize, width: usize, start: usize, pitch: usize) -> Option<Self> {
        let Source::Device(source) = leaf.source else { return None };
        let (width, source_pitch, pitch) = match leaf.access.axes[..] {
            [Run { size, stride: 1 }] if size == elements => (width, width, pitch),
            [outer, Run { size, stride: 1 }] if outer.size * size == elements => {
                let source_pitch = usize::try_from(outer.stride).ok().filter(|&it| it >= size)?;
                // What is one row in the copy can be cut into any others.
                let own_pitch = if width == elements { size } else { pitch };
                (width == size || width == elements).then_some((size, source_pitch, own_pitch))?
            }
            _ => return None,
        };
        let (source_start, rows) = (usize::try_from(leaf.access.offset).ok()?, elements / width);
        let are_quads =
            [source_start, source_pitch, width, start, pitch].map(|it| it % 4) == [0; 5];
        are_quads.then_some(Self { source, source_start, source_pitch, rows, width, start, pitch })
    }
}

/// For each buffer that is written, the one port that does it, if that can forward.
fn find_producers(dispatches: &[Fused], target: Target) -> FxHashMap<BufferId, Option<Producer>> {
    let mut producers = FxHashMap::default();
    for (position, Fused { invocation, .. }) in dispatches.iter().enumerate() {
        for (number, port) in invocation.ports.iter().enumerate() {
            let Role::Output { buffer, in_place } = port.role else { continue };
            let suits = !in_place
                && invocation.template.is_builtin
                && port.transfer == Transfer::Quads
                && port.formula.dtype() == target.buffers[buffer.index()].dtype;
            let own = suits.then_some((position, number));
            producers.entry(buffer).and_modify(|earlier| *earlier = None).or_insert(own);
        }
    }
    producers
}

/// Whether `port` can get so many more targets.
fn can_forward(
    producer: &Invocation,
    port: usize,
    added: usize,
    target: Target,
    bindings: usize,
) -> bool {
    let Invocation { ports, forwarding, .. } = producer;
    let Forwarding { port: forwarded, first_target } =
        forwarding.unwrap_or(Forwarding { port, first_target: ports.len() });
    let read: usize = ports.iter().map(|port| target.pages().of_operands(&port.formula)).sum();
    let written: usize = producer.outputs().map(|(it, _)| target.pages().of_buffer(it)).sum();
    let status = usize::from(ports.iter().any(|port| port.formula.has_checks()));
    forwarded == port
        && ports.len() - first_target + added <= TARGETS.len()
        && read + written + status + added <= bindings
}

fn add_target(producer: &mut Invocation, port: usize, part: Part, buffer: BufferId) {
    let Invocation { ports, uniforms, forwarding, .. } = producer;
    let number = ports.len()
        - forwarding.get_or_insert(Forwarding { port, first_target: ports.len() }).first_target;
    let numbers = [
        ("forward_source_start", part.source_start),
        ("forward_span", (part.rows - 1) * part.source_pitch + part.width),
        ("forward_width", part.width),
        ("forward_start", part.start),
        ("forward_pitch", part.pitch),
    ];
    let field = |name| Field(name, Some(number as u16));
    uniforms.push((field("forward_source_pitch"), Uniform::divisor(part.source_pitch)));
    uniforms.extend(numbers.map(|(name, value)| (field(name), value.into())));
    ports.push(Port {
        name: TARGETS[number],
        role: Role::Output { buffer, in_place: false },
        formula: Formula::identity(ports[port].formula.dtype()),
        elements: part.rows * part.width,
        transfer: Transfer::Quads,
    });
}

/// Makes the steps and the nodes of `copy`, which has so many `parts`, those of `producer` too.
fn take_credit(producer: &mut Fused, copy: &Fused, parts: usize) {
    producer.copied_parts += parts;
    producer.steps.extend_from_slice(&copy.steps);
    producer.steps.sort_unstable();
    producer.steps.dedup();
    producer.nodes.extend_from_slice(&copy.nodes);
    producer.nodes.sort_unstable();
    producer.nodes.dedup();
}

/// A tensor that only its copies were made of need not be stored.
fn drop_unread(dispatches: &mut [Fused], results: &[BufferId]) {
    let ports = dispatches.iter().flat_map(|fused| &fused.invocation.ports);
    let read = ports.flat_map(|port| &port.formula.leaves).filter_map(|leaf| match leaf.source {
        Source::Device(buffer) => Some(buffer),
        _ => None,
    });
    let needed: FxHashSet<_> = read.chain(results.iter().copied()).collect();
    for Fused { invocation: Invocation { ports, forwarding, .. }, .. } in dispatches {
        if let Some(Forwarding { port, .. }) = *forwarding
            && matches!(ports[port].role, Role::Output { buffer, .. } if !needed.contains(&buffer))
        {
            ports[port].role = Role::Epilogue;
        }
    }
}
