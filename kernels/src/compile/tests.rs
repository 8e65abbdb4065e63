//! Fusion and launches, on steps that are written out by hand.

use super::{Fuser, Launch, Target};
use crate::host::Op;
use crate::ir::{
    Action, BufferId, BufferSpec, Field, Formula, Invocation, Leaf, Port, Role, Source,
};
use crate::ir::{Step, Template, Transfer, Work};
use crate::types::{Capabilities, DataType, Layout};

use self::Sketch::{Dispatch, Map, Streaming, Transposing};

/// Buffers below this number are inputs. Step `n` writes the buffer `INPUTS + n`.
const INPUTS: u32 = 10;
const SHAPE: [usize; 2] = [4, 4];
const DTYPE: DataType = DataType::Float32;

static TEMPLATE: Template = Template::new("work", "");

/// A step, and the buffers that it reads.
#[derive(Clone, Copy)]
enum Sketch {
    Map(&'static [u32]),
    /// A map that reads out of order.
    Transposing(u32),
    Dispatch(u32),
    /// A dispatch whose input is streamed.
    Streaming(u32),
}

/// The sum of `buffers`, whose axes are walked in `order`.
fn sum(buffers: &[u32], order: [usize; 2]) -> Formula {
    let mut formula = Formula::default();
    for (position, &buffer) in buffers.iter().enumerate() {
        let access = Layout::dense(SHAPE.into()).access_over(&SHAPE.into(), &order);
        let leaf = Leaf { source: Source::Device(BufferId(buffer)), dtype: DTYPE, access };
        let term = formula.push_leaf(leaf, None);
        let add = Action::Apply(Op::Add, [formula.result, term, formula.result]);
        formula.result = if position == 0 { term } else { formula.push(DTYPE, add) };
    }
    formula
}

fn step(sketch: Sketch, node: u32) -> Step {
    let output = BufferId(INPUTS + node);
    let port = |name, role, formula| Port {
        name,
        role,
        formula,
        elements: 16,
        transfer: Transfer::Single,
    };
    let dispatch = |input, streamed| {
        Work::Invoke(Invocation {
            uniforms: vec![(Field("scale", None), 0.5_f32.into())],
            ports: vec![
                port("x", Role::Input { streamed }, sum(&[input], [0, 1])),
                port(
                    "y",
                    Role::Output { buffer: output, in_place: false },
                    Formula::identity(DTYPE),
                ),
            ],
            workgroups: 3,
            ..Invocation::new(&TEMPLATE)
        })
    };
    let work = match sketch {
        Map(inputs) => Work::Map { formula: sum(inputs, [0, 1]), output },
        Transposing(input) => Work::Map { formula: sum(&[input], [1, 0]), output },
        Dispatch(input) => dispatch(input, false),
        Streaming(input) => dispatch(input, true),
    };
    Step { node, work }
}

fn launches(sketches: &[Sketch], results: &[u32], bindings: usize) -> Vec<Launch> {
    let buffers = vec![BufferSpec::dense(DTYPE, 16); INPUTS as usize + sketches.len()];
    let target = Target { device: &Capabilities::BASELINE, buffers: &buffers };
    let steps = sketches.iter().zip(0..).map(|(&sketch, node)| step(sketch, node)).collect();
    let results: Vec<_> = results.iter().copied().map(BufferId).collect();
    let fused = Fuser::new(steps, target, bindings).fuse(&results);
    fused.into_iter().map(|fused| Launch::new(fused, target).unwrap()).collect()
}

/// The steps of each launch, as in `0 1 | 2`.
fn grouping(sketches: &[Sketch], results: &[u32], bindings: usize) -> String {
    let steps =
        |launch: &Launch| launch.nodes.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    launches(sketches, results, bindings).iter().map(steps).collect::<Vec<_>>().join(" | ")
}

#[test]
fn a_value_stays_in_registers_if_one_function_reads_all_of_it_in_order() {
    let cases: [(&str, &[Sketch], &[u32], &str); 13] = [
        ("a chain", &[Map(&[0]), Map(&[10, 1]), Map(&[11])], &[12], "0 1 2"),
        ("a diamond", &[Map(&[0]), Map(&[10]), Map(&[10]), Map(&[11, 12])], &[13], "0 1 2 3"),
        ("unused steps", &[Map(&[0]), Dispatch(10), Map(&[1])], &[12], "2"),
        ("a result between", &[Map(&[0]), Map(&[10])], &[10, 11], "0 | 1"),
        ("two readers", &[Map(&[0]), Map(&[10]), Map(&[10])], &[11, 12], "0 | 1 | 2"),
        ("out of order", &[Map(&[0]), Transposing(10)], &[11], "0 | 1"),
        ("an epilogue", &[Dispatch(0), Map(&[10, 1])], &[11], "0 1"),
        ("an epilogue waits", &[Dispatch(0), Dispatch(1), Map(&[10, 11])], &[11, 12], "1 | 0 2"),
        ("the later producer", &[Dispatch(0), Dispatch(1), Map(&[10, 11])], &[12], "0 | 1 2"),
        ("a plain input", &[Map(&[0]), Dispatch(10)], &[11], "0 | 1"),
        ("a streamed input", &[Map(&[0]), Streaming(10)], &[11], "0 1"),
        ("epilogue before stream", &[Dispatch(0), Map(&[10]), Streaming(11)], &[12], "0 1 | 2"),
        ("both ends", &[Map(&[0]), Streaming(10), Map(&[11])], &[12], "0 1 2"),
    ];
    for (name, sketches, results, expected) in cases {
        assert_eq!(grouping(sketches, results, 8), expected, "{name}");
    }
}

#[test]
fn fusion_stops_at_the_limit_on_bindings() {
    let sketches = [Map(&[0, 1, 2]), Map(&[10, 3, 4]), Map(&[11, 4, 5])];
    for (bindings, expected) in [(7, "0 1 2"), (6, "0 | 1 2"), (4, "0 | 1 | 2"), (0, "0 | 1 | 2")] {
        assert_eq!(grouping(&sketches, &[12], bindings), expected, "with {bindings} bindings");
    }
}

#[test]
fn the_uniforms_the_wgsl_and_the_description_of_a_launch_agree() {
    let [launch] = &launches(&[Transposing(0), Streaming(10)], &[11], 8)[..] else { panic!() };
    let wgsl = launch.shader.wgsl().unwrap();
    let fields = wgsl.lines().skip_while(|&line| line != "struct Uniforms {").skip(1);
    let fields = fields.take_while(|&line| line != "}").map(str::trim);
    let expected = [
        ("part_workgroups: u32,", 3),
        ("part_first_workgroup: u32,", 0),
        ("workgroups: u32,", 3),
        ("scale: f32,", 0.5_f32.to_bits()),
        ("x_last: u32,", 15),
        ("x_leaf0_offset: u32,", 0),
        ("x_leaf0_size0: u32,", 4),
        ("x_leaf0_stride0: u32,", 1),
        ("x_leaf0_size1: u32,", 4),
        ("x_leaf0_stride1: u32,", 4),
        ("y_last: u32,", 15),
        ("infinity_bits: u32,", f32::INFINITY.to_bits()),
    ];
    assert_eq!(fields.zip(launch.uniforms.iter().copied()).collect::<Vec<_>>(), expected);
    assert_eq!(
        launch.to_string(),
        "work scale=0.5; x reads float32[4, 4] strides [1, 4]; y writes float32[16]; 3 workgroups"
    );
}
