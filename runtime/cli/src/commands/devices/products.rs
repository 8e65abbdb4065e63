//! The cases of matrix products, convolutions and attention.

use opweave::DataType::{self, Float16, Float32, Uint8};

use super::case::{Case, Input, byte, noise, position};
use super::onnx::Node;

pub fn cases() -> Vec<Case> {
    let of_floats = [Float32, Float16].into_iter().flat_map(|dtype| {
        [
            product(dtype, [3, 70, 520]),
            product(dtype, [37, 45, 71]),
            convolution(dtype, 1),
            convolution(dtype, 8),
            attention(dtype, [141, 53, 64]),
            attention(dtype, [35, 70, 128]),
            attention(dtype, [1, 53, 64]),
            attention(dtype, [3, 301, 40]),
            block_product(dtype),
        ]
    });
    of_floats.chain([[19, 13, 71], [260, 260, 80]].map(integer_product)).collect()
}

/// Products of up to `most` multiplications, the smallest first. Between them they reach the tiles
/// that an adapter uses, each of which has to be run only once.
pub fn tiles(most: usize) -> Vec<Case> {
    const SIDES: [usize; 6] = [8, 56, 120, 504, 1016, 3064];
    const DEPTHS: [usize; 3] = [72, 248, 1016];

    let sides = SIDES.into_iter().flat_map(|rows| SIDES.map(|columns| [rows, columns]));
    let mut sizes: Vec<_> =
        sides.flat_map(|[rows, columns]| DEPTHS.map(|depth| [rows, columns, depth])).collect();
    sizes.retain(|sizes| sizes.iter().product::<usize>() <= most);
    sizes.sort_by_key(|sizes| sizes.iter().product::<usize>());
    sizes.into_iter().flat_map(|sizes| [Float32, Float16].map(|it| product(it, sizes))).collect()
}

/// The elements of the product of `a` and `b`.
fn multiply(
    [_, columns, depth]: [usize; 3],
    a: fn(usize) -> f64,
    b: fn(usize) -> f64,
) -> impl Fn(usize) -> f64 {
    move |index| {
        let (row, column) = (index / columns, index % columns);
        (0..depth).map(|k| a(row * depth + k) * b(k * columns + column)).sum()
    }
}

fn product(dtype: DataType, sizes @ [rows, columns, depth]: [usize; 3]) -> Case {
    let a = Input::new(dtype, &[rows, depth], noise::<0>);
    let b = Input::new(dtype, &[depth, columns], noise::<1>);
    Case::new(Node::new("MatMul", 13), [a, b], multiply(sizes, noise::<0>, noise::<1>))
}

fn integer_product(sizes @ [rows, columns, depth]: [usize; 3]) -> Case {
    let a = Input::new(Uint8, &[rows, depth], byte::<0>);
    let b = Input::new(Uint8, &[depth, columns], byte::<1>);
    Case::new(Node::new("MatMulInteger", 10), [a, b], multiply(sizes, byte::<0>, byte::<1>)).exact()
}

/// One row times weights of 4 bits, whose zero point is 8.
fn block_product(dtype: DataType) -> Case {
    const COLUMNS: usize = 37;
    const BLOCKS: usize = 9;
    const BLOCK: usize = 32;
    const DEPTH: usize = BLOCKS * BLOCK;

    let node = (Node::new("MatMulNBits", 1).in_domain("com.microsoft"))
        .int("K", DEPTH as i64)
        .int("N", COLUMNS as i64)
        .int("block_size", BLOCK as i64);
    let inputs = [
        Input::new(dtype, &[1, DEPTH], noise::<0>),
        Input::new(Uint8, &[COLUMNS, BLOCKS, BLOCK / 2], byte::<1>),
        Input::new(dtype, &[COLUMNS, BLOCKS], noise::<2>),
    ];
    let weight = |at: usize| {
        let code = (byte::<1>(at / 2) as u8 >> (at % 2 * 4)) & 15;
        (f64::from(code) - 8.0) * noise::<2>(at / BLOCK)
    };
    Case::new(node, inputs, move |column| {
        (0..DEPTH).map(|k| noise::<0>(k) * weight(column * DEPTH + k)).sum()
    })
}

/// Of 3 × 3, with padding.
fn convolution(dtype: DataType, groups: usize) -> Case {
    const CHANNELS: usize = 8;
    const SIDE: usize = 13;

    let node = Node::new("Conv", 11).int("group", groups as i64).ints("pads", &[1; 4]);
    let each = CHANNELS / groups;
    let x = Input::new(dtype, &[1, CHANNELS, SIDE, SIDE], noise::<0>);
    let w = Input::new(dtype, &[CHANNELS, each, 3, 3], noise::<1>);
    Case::new(node, [x, w], move |index| {
        let [filter, y, x] = position(index, [CHANNELS, SIDE, SIDE]);
        let term = |tap| {
            let [channel, down, across] = position(tap, [each, 3, 3]);
            let inside = |padded: usize| padded.checked_sub(1).filter(|&at| at < SIDE);
            let row = (filter / each * each + channel) * SIDE + inside(y + down)?;
            let pixel = noise::<0>(row * SIDE + inside(x + across)?);
            Some(pixel * noise::<1>(filter * 9 * each + tap))
        };
        (0..9 * each).filter_map(term).sum()
    })
}

/// Of two heads, with a mask of infinities.
fn attention(dtype: DataType, [queries, keys, size]: [usize; 3]) -> Case {
    let mask = |at| if byte::<3>(at) < 64.0 { f64::NEG_INFINITY } else { 12.0 * noise::<4>(at) };
    let inputs = [
        Input::new(dtype, &[1, 2, queries, size], noise::<0>),
        Input::new(dtype, &[1, 2, keys, size], noise::<1>),
        Input::new(dtype, &[1, 2, keys, size], noise::<2>),
        Input::new(dtype, &[queries, keys], mask),
    ];
    let weigh = move |row: usize| -> Vec<f64> {
        let [head, query] = position(row, [2, queries]);
        let weight = |key: usize| {
            let term = |k| noise::<0>(row * size + k) * noise::<1>((head * keys + key) * size + k);
            let product: f64 = (0..size).map(term).sum();
            (product / (size as f64).sqrt() + mask(query * keys + key)).exp()
        };
        (0..keys).map(weight).collect()
    };
    let rows: Vec<_> = (0..2 * queries).map(weigh).collect();
    Case::new(Node::new("Attention", 23), inputs, move |index| {
        let ([head, _, column], weights) =
            (position(index, [2, queries, size]), &rows[index / size]);
        let term = |key| weights[key] * noise::<2>((head * keys + key) * size + column);
        (0..keys).map(term).sum::<f64>() / weights.iter().sum::<f64>()
    })
}
