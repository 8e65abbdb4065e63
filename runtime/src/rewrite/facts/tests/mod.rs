//! Holds every rule against real traces, which need no GPU.

mod cases;
mod notation;

use std::collections::BTreeMap;

use opweave_kernels::registry::{Outcome, Registry};
use opweave_kernels::trace::{self, Attempt, Input, Trace};
use opweave_kernels::{Capabilities, Context, Value};

use self::cases::CASES;
use self::notation::Case;
use super::known::{Fact, Facts};
use super::learn::Learner;
use super::operators::RULES;
use super::size::Size;
use crate::graph::{Bound, Dim, ValueId};

/// What each free size is traced with. Rules go wrong at 0 and 1 above all.
const SIZES: [usize; 5] = [0, 1, 2, 3, 6];

/// Every case. A `%` in one stands for each of its operators.
fn cases() -> impl Iterator<Item = (Case, &'static str)> {
    CASES.iter().flat_map(|&(operators, graph, wanted)| {
        operators.split(' ').map(move |name| (Case::parse(&graph.replace('%', name)), wanted))
    })
}

/// The facts, given those of the inputs whose bits are set in `told`.
fn learn(case: &Case, kernels: &[Bound], told: usize, learner: &mut Learner) -> Facts {
    let mut facts = Facts::default();
    for (position, (value, input)) in case.inputs.iter().enumerate() {
        if told & (1 << position) != 0 {
            facts.add_input(*value, input);
        }
    }
    case.constants.iter().for_each(|(value, tensor)| facts.add_constant(*value, tensor));
    for (node, kernel) in case.nodes.iter().zip(kernels) {
        learner.learn(&mut facts, node, kernel);
    }
    facts
}

fn bind(case: &Case, registry: &Registry) -> Vec<Bound> {
    case.nodes.iter().map(|node| Bound::new(node, registry).unwrap()).collect()
}

/// Every value of the case in order, if its kernels accept these sizes of its free axes.
fn trace(case: &Case, kernels: &[Bound], sizes: &[usize]) -> Option<Vec<(ValueId, Value)>> {
    let (mut trace, mut sizes) = (Trace::new(Capabilities::BASELINE, true), sizes.iter().copied());
    let mut values: Vec<(ValueId, Value)> = Vec::new();
    for (value, input) in &case.inputs {
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { Some(*size) } else { sizes.next() };
        let shape = input.shape().unwrap().iter().map(size).collect::<Option<_>>().unwrap();
        let (_, tensor) = trace.input(&Input::dense(shape, input.dtype().unwrap())).unwrap();
        values.push((*value, tensor.into()));
    }
    values.extend(case.constants.iter().map(|(value, tensor)| (*value, tensor.clone().into())));
    for (node, kernel) in case.nodes.iter().zip(kernels) {
        let find =
            |input: &Option<ValueId>| values.iter().find(|(value, _)| Some(*value) == *input);
        let inputs: Vec<_> =
            node.inputs.iter().map(|input| find(input).map_or(&Value::None, |it| &it.1)).collect();
        let call = |cx: &mut Context| kernel.call(cx, &inputs);
        let Attempt::Finished(Ok(Outcome::Values(outputs))) =
            trace.attempt(0, node.outputs.len(), call)
        else {
            return None;
        };
        values.extend(node.outputs.iter().flatten().copied().zip(outputs));
    }
    Some(values)
}

/// What each unknown has turned out to be in one trace.
#[derive(Default)]
struct Unknowns(BTreeMap<(usize, usize), i64>);

impl Unknowns {
    fn admit(&mut self, size: &Size, real: i64) -> bool {
        match size {
            Size::Fixed(size) => *size == real,
            Size::Varying(all) => {
                let mut each = all.iter().map(|&unknown| *self.0.entry(unknown).or_insert(real));
                real >= 0 && each.find(|&size| size != 1).unwrap_or(1) == real
            }
        }
    }

    fn admit_all(&mut self, sizes: &[Size], real: &[i64]) -> bool {
        sizes.len() == real.len()
            && sizes.iter().zip(real).all(|(size, &real)| self.admit(size, real))
    }

    fn holds(&mut self, fact: &Fact, value: &Value) -> bool {
        let tensor = &value.tensors()[0];
        let shape: Vec<_> = tensor.shape().iter().map(|&size| size as i64).collect();
        let elements = || {
            let numbers = trace::known_values(tensor, usize::MAX).unwrap();
            numbers.iter().map(|number| number.to_i64()).collect::<Vec<_>>()
        };
        fact.dtype.is_none_or(|dtype| dtype == tensor.dtype())
            && fact.shape.as_ref().is_none_or(|sizes| self.admit_all(sizes, &shape))
            && fact.elements.as_ref().is_none_or(|sizes| self.admit_all(sizes, &elements()))
    }
}

#[test]
fn every_fact_holds_in_every_trace_that_succeeds() {
    let (registry, mut learner, mut faults) = (Registry::new(&[]), Learner::default(), Vec::new());
    for (case, _) in cases() {
        let kernels = bind(&case, &registry);
        let subsets = 0..1 << case.inputs.len();
        let facts: Vec<_> =
            subsets.map(|told| learn(&case, &kernels, told, &mut learner)).collect();
        let choices = (0..case.free_axes()).fold(vec![Vec::new()], |choices, _| {
            let longer = |choice: &Vec<usize>| SIZES.map(|size| [&choice[..], &[size]].concat());
            choices.iter().flat_map(longer).collect()
        });
        let traced = |sizes| trace(&case, &kernels, sizes).map(|values| (sizes, values));
        let traces: Vec<_> = choices.iter().map(Vec::as_slice).filter_map(traced).collect();
        assert!(!traces.is_empty(), "no trace succeeds: {}", case.text);

        let hold = |facts: &Facts, values: &[(ValueId, Value)]| {
            let mut unknowns = Unknowns::default();
            values
                .iter()
                .all(|(id, value)| facts.get(*id).is_none_or(|it| unknowns.holds(it, value)))
        };
        let wrong =
            traces.iter().find(|(_, values)| !facts.iter().all(|facts| hold(facts, values)));
        faults.extend(wrong.map(|(sizes, _)| format!("{} at {sizes:?}", case.text)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_case_learns_what_it_should() {
    let (registry, mut learner, mut faults) = (Registry::new(&[]), Learner::default(), Vec::new());
    for (case, wanted) in cases() {
        let facts = learn(&case, &bind(&case, &registry), !case.untold, &mut learner);
        let found = case.describe(facts.get(case.result()).unwrap());
        faults.extend((found != wanted).then(|| format!("{} gives {found}", case.text)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_part_of_each_rule_has_a_case_for_each_operator() {
    let (registry, mut learner) = (Registry::new(&[]), Learner::default());
    let mut covered = BTreeMap::<String, [bool; 3]>::new();
    for (case, _) in cases() {
        let facts = learn(&case, &bind(&case, &registry), usize::MAX, &mut learner);
        let fact = facts.get(case.result()).unwrap();
        let name = &case.nodes.last().unwrap().operator.name;
        let [dtype, shape, elements] = covered.entry(name.clone()).or_default();
        *dtype |= fact.dtype.is_some();
        *shape |= fact.shape.is_some();
        *elements |= fact.elements.is_some();
    }
    for rule in RULES {
        for &name in rule.operators {
            // A second rule for the operator would find nothing here.
            assert_eq!(covered.remove(name), Some([true, true, rule.elements.is_some()]), "{name}");
        }
    }
}
