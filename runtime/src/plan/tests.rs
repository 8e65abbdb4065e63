//! Placement and revision of whole models, with no GPU.

#[expect(dead_code, reason = "it serves all tests that write models")]
#[path = "../../tests/support/onnx.rs"]
mod onnx;

use std::sync::Arc;
use std::time::Instant;

use opweave_kernels::registry::Registry;
use opweave_kernels::trace::Input;
use opweave_kernels::{BufferId, DataLocation, DataType, HostData, Shader, Value};
use rustc_hash::FxHashMap;

use self::onnx::{Message, floats, graph, input, model, node, tensor};
use super::revise::Obstacle;
use super::*;
use crate::graph::Limits;
use crate::model::Model;

const COLUMNS: usize = 8;

/// A model from `x: float32[rows, 8]` to `y`, which may use the weight `w: float32[8, 8]`.
fn model_of(nodes: &[Message]) -> Model {
    let x = input("x", DataType::Float32, &["rows", "8"]);
    let w = tensor("w", DataType::Float32, &[8, 8], &floats(&[0.5; COLUMNS * COLUMNS]));
    Model::from_bytes(model(graph(nodes, &[x], &["y"]).with_weight(w)).0).unwrap()
}

/// Such a model of so many nodes of a unary operator.
pub(crate) fn chain_model(operator: &str, length: usize) -> Model {
    model_of(&chain(operator, &[], length))
}

/// Such a model that multiplies by `w`, whose elements are 0.5.
pub(crate) fn product_model() -> Model {
    model_of(&chain("MatMul", &["w"], 1))
}

/// The shader of one node of a unary operator.
pub(crate) fn shader_of(operator: &str) -> Shader {
    Run::of(1).trace(&planner(&chain(operator, &[], 1))).segment.outline.shaders[0].0.clone()
}

fn planner_with(nodes: &[Message], settings: Settings) -> Planner {
    let model = model_of(nodes);
    let (registry, limits) = (Registry::new(&[]), Limits::new());
    let module = model.prepare(1, &registry, false, &limits).unwrap();
    Planner::new(Program::new(&module, vec![Value::None], &registry, limits).unwrap(), settings)
}

fn planner(nodes: &[Message]) -> Planner {
    planner_with(nodes, Settings::BASELINE)
}

/// So many nodes of one operator in a row, each of which also takes the `others`.
fn chain(operator: &str, others: &[&str], length: usize) -> Vec<Message> {
    let name = |at: usize| match at {
        0 => "x".to_owned(),
        _ if at == length => "y".to_owned(),
        _ => at.to_string(),
    };
    let link = |at| node(operator, &[&[name(at).as_str()], others].concat(), &name(at + 1));
    (0..length).map(link).collect()
}

struct Run {
    signature: Signature,
    host_inputs: FxHashMap<BufferId, Arc<HostData>>,
    interrupt: Interrupt,
}

impl Run {
    fn of(rows: usize) -> Self {
        let mut x = Input::dense([rows, COLUMNS].into(), DataType::Float32);
        x.free_axes = [0].into_iter().collect();
        let zeros = vec![0; 4 * rows * COLUMNS].into();
        let data = HostData::from_bytes(DataType::Float32, rows * COLUMNS, zeros).unwrap();
        let signature = Signature {
            inputs: vec![Given::Tensor],
            tensors: vec![x],
            locations: vec![DataLocation::Cpu],
            outputs: vec![Wanted { position: 0, on_device: false }],
            is_logged: false,
        };
        let host_inputs = FxHashMap::from_iter([(BufferId::input(0), Arc::new(data))]);
        Self { signature, host_inputs, interrupt: Interrupt::default() }
    }

    fn query(&self) -> Query<'_> {
        let Self { signature, host_inputs, interrupt } = self;
        Query { signature, host_inputs, resumption: None, interrupt }
    }

    fn trace(&self, planner: &Planner) -> Arc<Plan> {
        planner.trace(self.query(), Obstacle::NothingNear, &mut Observer::default()).unwrap()
    }
}

#[test]
fn a_chain_takes_turns_in_two_slots_with_one_shader_and_one_weight() {
    let plan = Run::of(100).trace(&planner(&chain("MatMul", &["w"], 6)));
    let (segment, outline) = (&plan.segment, &plan.segment.outline);
    assert_eq!((outline.commands.len(), outline.shaders.len(), outline.weights.len()), (6, 1, 1));
    assert_eq!(segment.slot_sizes(), [3200, 3200]);
    assert_eq!(segment.live_bytes(), 6400);
    for command in &outline.commands {
        let has = |location| command.bindings.contains(&location);
        assert!(has(Location::Slot(0)) && has(Location::Slot(1)) && has(Location::Weight(0)));
    }
    assert!(matches!(segment.uploads[..], [Upload::Input(_)]));
    assert!(matches!(outline.downloads[..], [(_, Location::Slot(_))]));
}

#[test]
fn an_output_that_stays_on_the_device_gets_a_buffer_of_its_own() {
    let mut run = Run::of(100);
    run.signature.outputs[0].on_device = true;
    let segment = &run.trace(&planner(&chain("Neg", &[], 1))).segment;
    let [(output, 3200)] = segment.creations[..] else { panic!("{:?}", segment.creations) };
    assert_eq!(
        segment.outline.commands[0].bindings[..],
        [Location::Slot(0), Location::Held(output)]
    );
    assert!(!segment.reports_back());
}

#[test]
fn heavy_dispatches_go_into_several_batches() {
    let settings = Settings { batch_work: 150_000, ..Settings::BASELINE };
    let plan = Run::of(100).trace(&planner_with(&chain("MatMul", &["w"], 5), settings));
    assert_eq!(plan.segment.outline.batches, [0..2, 2..4, 4..5]);
}

/// `x` has so many positive elements, of which the model gives the positions.
fn after_count(planner: &Planner, run: &Run, count: i32) -> Resumption {
    let first = planner.find(run.query()).unwrap_or_else(|| run.trace(planner));
    let Ending::Handover(handover) = &first.ending else { panic!("the count is not asked for") };
    let count = HostData::from_bytes(DataType::Int32, 1, count.to_le_bytes().to_vec().into());
    handover.resume(None, Some(count.unwrap().into()))
}

fn counting_planner() -> Planner {
    planner(&[node("Relu", &["x"], "positive"), node("NonZero", &["positive"], "y")])
}

#[test]
fn an_answer_is_guessed_once_two_runs_in_a_row_have_got_it() {
    let planner = counting_planner();
    let is_guessed = |(rows, count)| {
        let run = Run::of(rows);
        let resumption = after_count(&planner, &run, count);
        let guess = planner.guess_resumption(&planner.find(run.query()).unwrap(), None);
        let query = Query { resumption: Some(&resumption), ..run.query() };
        planner.trace(query, Obstacle::NothingNear, &mut Observer::default()).unwrap();
        guess.map(|guess| guess == resumption)
    };
    let guesses = [(100, 5), (101, 5), (102, 5), (103, 7), (104, 7), (105, 7)].map(is_guessed);
    assert_eq!(guesses, [None, None, Some(true), Some(false), None, Some(true)]);
}

#[test]
fn the_plan_after_a_readback_is_kept_for_its_value_and_revised_for_others() {
    let (planner, run) = (counting_planner(), Run::of(100));
    let [first, again, other] = [101, 101, 103].map(|count| after_count(&planner, &run, count));
    let query = |resumption| Query { resumption: Some(resumption), ..run.query() };
    let trace = |planner: &Planner, resumption| {
        planner.trace(query(resumption), Obstacle::NothingNear, &mut Observer::default()).unwrap()
    };
    let traced = trace(&planner, &first);
    assert!(planner.find(query(&again)).is_some_and(|kept| Arc::ptr_eq(&kept, &traced)));
    assert!(planner.find(query(&other)).is_none());

    let revised = planner.revise(query(&other)).unwrap();
    assert!(Arc::ptr_eq(&revised.segment.outline, &traced.segment.outline));
    assert_eq!(revised.segment.uniforms, trace(&counting_planner(), &other).segment.uniforms);
}

#[test]
fn values_that_never_repeat_displace_only_the_plans_that_follow_a_readback() {
    let (planner, run) = (counting_planner(), Run::of(1000));
    let plan = |count| {
        let resumption = after_count(&planner, &run, count);
        let query = Query { resumption: Some(&resumption), ..run.query() };
        let traced = |obstacle| planner.trace(query, obstacle, &mut Observer::default());
        Arc::downgrade(&planner.revise(query).or_else(traced).unwrap())
    };
    let first = Arc::downgrade(&run.trace(&planner));
    let plans: Vec<_> = (1000..3000).map(plan).collect();
    assert!(plans.iter().filter(|plan| plan.strong_count() > 0).count() < 1100);
    assert!(first.strong_count() > 0);
}

#[test]
fn a_revised_plan_equals_a_traced_one() {
    let graphs = [
        chain("MatMul", &["w"], 3),
        chain("Softmax", &[], 3),
        chain("Add", &["x"], 3),
        vec![node("Transpose", &["x"], "turned"), node("MatMul", &["turned", "x"], "y")],
        vec![
            node("Neg", &["x"], "minus"),
            node("Concat", &["x", "minus"], "y").with_int("axis", 1),
        ],
    ];
    for nodes in graphs {
        let revising = planner(&nodes);
        let original = Run::of(101).trace(&revising);
        for run in [67, 103, 127].map(Run::of) {
            let revised = revising.revise(run.query()).unwrap();
            let (new, traced) = (&revised.segment, &run.trace(&planner(&nodes)).segment);
            assert!(Arc::ptr_eq(&new.outline, &original.segment.outline));
            assert_eq!(new.uniforms, traced.uniforms);
            assert_eq!(
                (new.live_bytes(), &new.downloads),
                (traced.live_bytes(), &traced.downloads)
            );
            assert!(revising.find(run.query()).is_some_and(|kept| Arc::ptr_eq(&kept, &revised)));
        }
    }
}

#[test]
fn a_revision_that_fails_names_its_obstacle() {
    let turned = [node("Transpose", &["x"], "turned"), node("MatMul", &["w", "turned"], "y")];
    let squeezed = [node("Neg", &["x"], "minus"), node("Add", &["minus", "w"], "y")];
    let cases = [
        (&turned[..], 101, 129, Obstacle::NothingNear),
        // Rows of whole quads are read four elements at a time.
        (&turned[..], 101, 104, Obstacle::Shader(1)),
        (&squeezed[..], 8, 7, Obstacle::Failure(1)),
    ];
    for (nodes, first, second, obstacle) in cases {
        let planner = planner(nodes);
        Run::of(first).trace(&planner);
        assert_eq!(planner.revise(Run::of(second).query()).err(), Some(obstacle));
    }
}

#[test]
fn revising_a_node_costs_in_proportion_to_its_operands() {
    let seconds = |width: usize| {
        let names: Vec<_> = (0..width).map(|number| number.to_string()).collect();
        let mut nodes: Vec<_> = names.iter().map(|name| node("Neg", &["x"], name)).collect();
        nodes.push(node("Sum", &names.iter().map(String::as_str).collect::<Vec<_>>(), "y"));
        let (planner, start) = (planner(&nodes), Instant::now());
        Run::of(101).trace(&planner);
        let traced = Instant::now();
        planner.revise(Run::of(103).query()).unwrap();
        (traced - start, traced.elapsed())
    };
    let (trace, revision) = seconds(20_000);
    assert!(revision < 8 * trace, "the trace took {trace:?}, and its revision {revision:?}");
}

#[test]
fn the_least_recently_used_plan_is_dropped() {
    let planner = planner(&chain("Neg", &[], 1));
    let is_kept = |rows| planner.find(Run::of(rows).query()).is_some();
    for rows in 1..=64 {
        Run::of(rows).trace(&planner);
    }
    assert!(is_kept(1));
    Run::of(65).trace(&planner);
    assert_eq!([1, 2, 3, 65].map(is_kept), [true, false, true, true]);
}
