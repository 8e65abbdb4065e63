//! Follows the model's nodes in order, and compares each result that the session has too.

use std::mem;

use indexmap::IndexSet;
use opweave_kernels::{DataType, Error, ErrorKind, Result, Shape};
use rustc_hash::FxHashSet;

use super::elements::{Elements, FLOAT16_OVERFLOW, Tolerance};
use super::reference::Follower;
use super::report::{Cause, Finding, OutputReport, Report, ValueReport};
use super::store::{Store, uses};
use super::subject::{Maker, Observed, Subject};
use crate::graph::{Definition, Node, ValueId};
use crate::session::Outputs;
use crate::tensor::{Tensor, Value};

pub(super) struct Walk<'a> {
    subject: Subject<'a>,
    follower: Follower<'a>,
    tolerance: Tolerance,
    /// The reference's own values.
    pure: Store,
    /// The session's values, and between those what the reference makes of them.
    restarted: Store,
    values: Vec<ValueReport>,
    /// The values that `float16` could not hold, and the nodes that make or read one.
    large: FxHashSet<ValueId>,
    near_large: IndexSet<String>,
    overflows: IndexSet<String>,
    has_float16: bool,
    has_non_finite: bool,
    is_random: bool,
}

/// What the reference gives for one value.
struct Expected {
    pure: Result<Value>,
    restarted: Result<Value>,
}

impl<'a> Walk<'a> {
    pub fn new(
        model: &Definition,
        subject: Subject<'a>,
        follower: Follower<'a>,
        tolerance: Tolerance,
        inputs: &[Option<Value>],
    ) -> Self {
        let pure =
            Store::new(&follower.runner.module, &follower.graph, &model.input_values, inputs);
        let (values, large, near_large, overflows) = Default::default();
        let (has_float16, has_non_finite, is_random) = Default::default();
        Self {
            subject,
            follower,
            tolerance,
            restarted: pure.clone(),
            pure,
            values,
            large,
            near_large,
            overflows,
            has_float16,
            has_non_finite,
            is_random,
        }
    }

    /// `outputs` are those of an ordinary run.
    pub fn finish(mut self, outputs: &Outputs) -> Result<Report> {
        for node in mem::take(&mut self.follower.graph.nodes) {
            self.visit(&node)?;
        }
        let outputs = self.follower.graph.outputs.iter().zip(outputs.iter());
        let outputs = outputs.map(|(&id, (name, value))| self.output(id, name, value));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let needs_float32 = !self.overflows.is_empty() || (self.has_float16 && self.has_non_finite);
        Ok(Report {
            reference: self.follower.description,
            finding: Finding::first(&self.values, &outputs),
            overflows: self.overflows.into_iter().collect(),
            float32_nodes: self.near_large.into_iter().filter(|_| needs_float32).collect(),
            values: self.values,
            outputs,
        })
    }

    fn visit(&mut self, node: &Node) -> Result<()> {
        let uses = uses(&self.follower.runner.module, node);
        let outputs = node.outputs.iter().flatten().copied();
        let outputs: Vec<_> = outputs.filter(|&id| self.pure.is_read(id)).collect();
        if !outputs.is_empty() {
            let pure = self.follower.compute(node, &uses, &self.pure, &outputs);
            let restarted = match self.restarted.shares(&self.pure, &uses) {
                true => pure.clone(),
                false => self.follower.compute(node, &uses, &self.restarted, &outputs),
            };
            let mut errors = [&pure, &restarted].into_iter().filter_map(|it| it.as_ref().err());
            if let Some(error) = errors.find(|error| error.kind() == ErrorKind::Cancelled) {
                return Err(error.clone());
            }
            for (position, &id) in outputs.iter().enumerate() {
                let pick = |all: &Result<Vec<Value>>| {
                    Ok(all.as_ref().map_err(Error::clone)?[position].clone())
                };
                let expected = Expected { pure: pick(&pure), restarted: pick(&restarted) };
                let Expected { pure, restarted } = self.settle(node, id, expected)?;
                self.pure.insert(id, pure);
                self.restarted.insert(id, restarted);
            }
        }
        if uses.iter().chain(&outputs).any(|id| self.large.contains(id)) {
            self.near_large.insert(node.name.clone());
        }
        self.pure.release(&uses);
        self.restarted.release(&uses);
        Ok(())
    }

    /// Reports on the value `id`, if the session has it, and gives what the reference goes on from.
    fn settle(&mut self, node: &Node, id: ValueId, expected: Expected) -> Result<Expected> {
        let elements = |value: &Result<Value>| Elements::of(value.as_ref().map_err(Error::clone)?);
        let pure = elements(&expected.pure);
        let is_float =
            expected.pure.as_ref().is_ok_and(|it| dtype_of(it).is_some_and(DataType::is_float));
        if is_float && pure.as_ref().is_ok_and(|pure| pure.largest >= FLOAT16_OVERFLOW) {
            self.large.insert(id);
        }
        let observed = self.subject.observe(id)?.filter(|_| !node.is("Constant"));
        let Some(observed) = observed else { return Ok(expected) };

        let own = Elements::of(&observed.value)?;
        let mut report = self.describe(node, id, &observed, &own);
        match pure.and_then(|pure| Ok((pure, elements(&expected.restarted)?))) {
            Ok((pure, restarted)) => {
                report.largest_in_reference = pure.largest.max(restarted.largest);
                report.error = own.distance(&pure);
                report.own_error = own.distance(&restarted);
                report.inherited_error = restarted.distance(&pure);
            }
            Err(error) => report.unchecked = Some(error.to_string()),
        }
        if report.own_error > report.tolerance && !self.follower.runner.is_pure(node) {
            self.is_random = true;
            (report.error, report.own_error, report.inherited_error) = (0.0, 0.0, 0.0);
            report.unchecked = Some("its results are random".into());
        }
        report.fault = self.judge(node, &report, &observed, &own);

        let adopted = self.adopt(observed.value, &expected.restarted);
        let expected = match expected.pure {
            _ if report.unchecked.is_some() => {
                Expected { pure: adopted.clone(), restarted: adopted }
            }
            // Sharing it spares the next node its second run.
            pure if report.error == 0.0 => Expected { restarted: pure.clone(), pure },
            pure => Expected { pure, restarted: adopted },
        };
        self.values.push(report);
        Ok(expected)
    }

    fn describe(&self, node: &Node, id: ValueId, it: &Observed, own: &Elements) -> ValueReport {
        let value_type = match &it.value {
            Value::Tensor(tensor) => format!("{}{}", tensor.dtype(), Shape::from(tensor.shape())),
            Value::Sequence(tensors) => format!("sequence of {}", tensors.len()),
            Value::Map(_) | Value::Maps(_) => "map".into(),
            Value::None => "none".into(),
        };
        ValueReport {
            node: node.name.clone(),
            operator: node.operator.name.clone(),
            rewritten_as: match &it.maker {
                Maker::Node(made) => Some(made.name.clone()).filter(|it| *it != node.operator.name),
                Maker::Twin => None,
                Maker::Folding => Some("Constant".into()),
            },
            name: self.follower.name_of(id).map(Into::into),
            value_type,
            largest: own.largest,
            largest_in_reference: 0.0,
            nan: own.count(f64::is_nan),
            infinite: own.count(f64::is_infinite),
            error: 0.0,
            own_error: 0.0,
            inherited_error: 0.0,
            tolerance: self.tolerance.of(&it.value),
            fault: None,
            unchecked: None,
        }
    }

    fn judge(
        &mut self,
        node: &Node,
        report: &ValueReport,
        observed: &Observed,
        own: &Elements,
    ) -> Option<Cause> {
        let is_float16 = dtype_of(&observed.value) == Some(DataType::Float16);
        let overflows = is_float16 && report.largest_in_reference >= FLOAT16_OVERFLOW;
        self.has_float16 |= is_float16;
        self.overflows.extend(overflows.then(|| node.name.clone()));
        // What follows NaN or infinity tells nothing about its own node.
        if self.has_non_finite {
            return None;
        }
        let strays = report.own_error > report.tolerance;
        self.has_non_finite = report.nan > 0
            || (report.infinite > 0 && (strays || !self.is_mask(node, observed, own)));
        match self.has_non_finite {
            true if overflows => Some(Cause::Overflow),
            true => Some(Cause::NotFinite),
            false => strays.then_some(Cause::OwnError),
        }
    }

    /// Whether the infinities of a result are the model's own constants, passed on.
    fn is_mask(&mut self, node: &Node, observed: &Observed, own: &Elements) -> bool {
        let ids: Vec<_> = node.inputs.iter().flatten().copied().collect();
        let mut inputs = self.follower.runner.fetch(&ids, &self.restarted).unwrap_or_default();
        inputs.retain(|input| dtype_of(input).is_some_and(DataType::is_float));
        let is_infinite =
            |it: &Value| Elements::of(it).is_ok_and(|it| it.count(f64::is_infinite) > 0);
        let is_negative = own.count(|number| number == f64::INFINITY) == 0;
        let may_pass = is_negative || matches!(observed.maker, Maker::Folding);
        inputs.is_empty() || (may_pass && inputs.iter().any(is_infinite))
    }

    /// The session's value in the type of the reference's, which differ for a node kept in `float32`.
    fn adopt(&self, value: Value, like: &Result<Value>) -> Result<Value> {
        match (&value, like) {
            (Value::Tensor(own), Ok(Value::Tensor(like))) if !self.follower.widens() => {
                own.cast(like.dtype()).map(Value::Tensor)
            }
            _ => Ok(value),
        }
    }

    fn output(&self, id: ValueId, name: &str, value: &Value) -> Result<OutputReport> {
        let stored = |store: &Store| Elements::of(store.get(id)?.as_ref().ok()?).ok();
        let pure = stored(&self.pure).filter(|_| !self.is_random);
        let error = |other: Option<Elements>| Some(other?.distance(pure.as_ref()?));
        Ok(OutputReport {
            name: name.into(),
            error: error(Some(Elements::of(value)?)),
            error_node_by_node: error(stored(&self.restarted)),
            tolerance: self.tolerance.of(value),
        })
    }
}

fn dtype_of(value: &Value) -> Option<DataType> {
    value.tensors().last().map(Tensor::dtype)
}
