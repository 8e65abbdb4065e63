//! The cases of arithmetic on elements, and of reducing and ordering them.

use opweave::DataType::{Float16, Float32, Int64};
use opweave::f16;

use super::case::{Case, Input, byte, noise, position};
use super::onnx::Node;

const LENGTH: usize = 1001;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::from(arithmetic());
    cases.extend([22, 1000, 5001].into_iter().flat_map(|it| [softmax(it), normalization(it)]));
    cases.extend([sum(0), sum(1), running_sum(), largest(), scatter(), quantization()]);
    cases
}

/// What compilers get wrong under fast math, or round as they like.
fn arithmetic() -> [Case; 7] {
    fn special(index: usize) -> f64 {
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -2.5, 0.75, 90.0][index % 7]
    }
    fn divisor(index: usize) -> f64 {
        1.0 + byte::<1>(index)
    }
    fn dividend(index: usize) -> f64 {
        byte::<0>(index) * divisor(index)
    }
    fn fine(index: usize) -> f64 {
        noise::<0>(index) + noise::<1>(index) / 4096.0
    }
    let of = |elements| Input::new(Float32, &[LENGTH], elements);
    let node = |operator| Node::new(operator, 13);
    let rounded = |at| f16::from_f64(fine(at)).to_f64();
    let rest = |at| fine(at) % 0.375;
    [
        Case::new(node("Relu"), [of(special)], |at| special(at).clamp(0.0, f64::INFINITY)).exact(),
        Case::new(node("Log"), [of(special)], |at| special(at).ln()),
        Case::new(node("Tanh"), [of(special)], |at| special(at).tanh()),
        Case::new(node("Div"), [of(dividend), of(divisor)], byte::<0>).exact(),
        Case::new(node("Sqrt"), [of(|at| (at * at) as f64)], |at| at as f64).exact(),
        Case::new(node("Mod").int("fmod", 1), [of(fine), of(|_| 0.375)], rest).exact(),
        Case::new(node("Cast").int("to", Float16.number().into()), [of(fine)], rounded).exact(),
    ]
}

/// The row of `noise::<0>` that holds an element.
fn row_of(index: usize, length: usize) -> impl Iterator<Item = f64> {
    (0..length).map(move |column| noise::<0>(index / length * length + column))
}

/// As a logarithm, since the softmax of a long row is smaller than the tolerance.
fn softmax(length: usize) -> Case {
    let x = Input::new(Float32, &[5, length], noise::<0>);
    let sums = [0, 1, 2, 3, 4].map(|row| row_of(row * length, length).map(f64::exp).sum::<f64>());
    Case::new(Node::new("LogSoftmax", 13), [x], move |at| noise::<0>(at) - sums[at / length].ln())
}

fn normalization(length: usize) -> Case {
    let x = Input::new(Float32, &[5, length], noise::<0>);
    let scale = Input::new(Float32, &[length], noise::<1>);
    let moments = [0, 1, 2, 3, 4].map(|row| {
        let moment = |power| row_of(row * length, length).map(|x| x.powi(power)).sum::<f64>();
        [1, 2].map(|power| moment(power) / length as f64)
    });
    Case::new(Node::new("LayerNormalization", 17), [x, scale], move |at| {
        let [mean, square] = moments[at / length];
        (noise::<0>(at) - mean) / (square - mean * mean + 1e-5).sqrt() * noise::<1>(at % length)
    })
}

fn sum(axis: usize) -> Case {
    const SHAPE: [usize; 2] = [67, LENGTH];

    let node = Node::new("ReduceSum", 11).ints("axes", &[axis as i64]);
    let [along, across] = if axis == 0 { [LENGTH, 1] } else { [1, LENGTH] };
    let sum = move |at| (0..SHAPE[axis]).map(|step| noise::<0>(at * across + step * along)).sum();
    Case::new(node, [Input::new(Float32, &SHAPE, noise::<0>)], sum).exact()
}

fn running_sum() -> Case {
    let inputs = [Input::new(Float32, &[LENGTH], noise::<0>), Input::new(Int64, &[], |_| 0.0)];
    Case::new(Node::new("CumSum", 14), inputs, |at| (0..=at).map(noise::<0>).sum()).exact()
}

fn largest() -> Case {
    let mut sorted: Vec<_> = (0..LENGTH).map(noise::<0>).collect();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let inputs = [Input::new(Float32, &[LENGTH], noise::<0>), Input::new(Int64, &[1], |_| 300.0)];
    Case::new(Node::new("TopK", 11).outputs(2), inputs, move |at| sorted[at]).exact()
}

/// Replaces every other element.
fn scatter() -> Case {
    let inputs = [
        Input::new(Float32, &[2 * LENGTH], noise::<0>),
        Input::new(Int64, &[LENGTH], |at| 2.0 * at as f64),
        Input::new(Float32, &[LENGTH], noise::<1>),
    ];
    let expected = |at| match position(at, [LENGTH, 2]) {
        [update, 0] => noise::<1>(update),
        _ => noise::<0>(at),
    };
    Case::new(Node::new("ScatterElements", 18), inputs, expected).exact()
}

/// Of three times each byte, which makes the scale 3.
fn quantization() -> Case {
    let x = Input::new(Float32, &[5 * LENGTH], |at| (at % 256 * 3) as f64);
    Case::new(Node::new("DynamicQuantizeLinear", 11).outputs(3), [x], |at| (at % 256) as f64)
        .exact()
}
