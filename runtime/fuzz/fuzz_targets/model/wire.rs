//! Changes one field of a protobuf message, and keeps the lengths around it right.
//!
//! Changes to plain bytes seldom get past the parser when they alter a length.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

const INTEGERS: [i64; 12] = [
    -1,
    -2,
    64,
    1 << 16,
    1 << 30,
    (1 << 31) - 1,
    1 << 31,
    1 << 32,
    1 << 40,
    1 << 62,
    i64::MAX,
    i64::MIN,
];
const FLOATS: [f32; 8] = [0.0, -1.0, 0.3, 1e-30, 1e9, f32::MAX, f32::INFINITY, f32::NAN];

#[derive(Clone)]
enum Content {
    Number(u64),
    Float(f32),
    Bytes(Vec<u8>),
    Message(Vec<Field>),
}

type Field = (u64, Content);

/// `None` if `bytes` are no message.
pub fn mutate(bytes: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut fields = parse(bytes)?;
    let mut skip = rng.usize(..count(&fields));
    change(&mut fields, &mut skip, rng);
    Some(encode(&fields))
}

fn count(fields: &[Field]) -> usize {
    let inner = |(_, content): &Field| match content {
        Content::Message(fields) => count(fields),
        _ => 0,
    };
    fields.len() + fields.iter().map(inner).sum::<usize>()
}

/// Changes the field that comes after `skip` others, and says whether it was among these.
fn change(fields: &mut Vec<Field>, skip: &mut usize, rng: &mut Rng) -> bool {
    for at in 0..fields.len() {
        if *skip == 0 {
            match rng.u8(..6) {
                0 => drop(fields.remove(at)),
                1 => fields.insert(at, fields[at].clone()),
                _ => alter(&mut fields[at].1, rng),
            }
            return true;
        }
        *skip -= 1;
        if let Content::Message(inner) = &mut fields[at].1
            && change(inner, skip, rng)
        {
            return true;
        }
    }
    false
}

fn alter(content: &mut Content, rng: &mut Rng) {
    let integer = match rng.u8(..4) {
        0 => INTEGERS[rng.usize(..INTEGERS.len())],
        1 => rng.i64(0..30),
        _ => rng.i64(0..4),
    };
    let float = FLOATS[rng.usize(..FLOATS.len())];
    match content {
        Content::Number(number) => *number = integer as u64,
        Content::Float(number) => *number = float,
        Content::Bytes(bytes) if rng.bool() => overwrite(bytes, integer.to_le_bytes(), rng),
        Content::Bytes(bytes) if rng.bool() => overwrite(bytes, float.to_le_bytes(), rng),
        Content::Bytes(bytes) => bytes.clear(),
        Content::Message(fields) => rng.shuffle(fields),
    }
}

fn overwrite<const SIZE: usize>(bytes: &mut [u8], element: [u8; SIZE], rng: &mut Rng) {
    if let Some(chosen) = rng.choice(bytes.as_chunks_mut().0) {
        *chosen = element;
    }
}

/// Without a schema, whatever parses as a message is taken for one.
fn parse(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| (1..32).contains(&(key >> 3)))?;
        let content = match key & 7 {
            0 => Content::Number(decode_varint(&mut bytes).ok()?),
            2 => {
                let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
                let inner = bytes.split_off(..length)?;
                parse(inner).map_or_else(|| Content::Bytes(inner.to_vec()), Content::Message)
            }
            5 => Content::Float(f32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?)),
            _ => return None,
        };
        fields.push((key, content));
    }
    (!fields.is_empty()).then_some(fields)
}

fn encode(fields: &[Field]) -> Vec<u8> {
    fn delimit(inner: &[u8], bytes: &mut Vec<u8>) {
        encode_varint(inner.len() as u64, bytes);
        bytes.extend(inner);
    }
    let mut bytes = Vec::new();
    for (key, content) in fields {
        encode_varint(*key, &mut bytes);
        match content {
            Content::Number(number) => encode_varint(*number, &mut bytes),
            Content::Float(number) => bytes.extend(number.to_le_bytes()),
            Content::Bytes(inner) => delimit(inner, &mut bytes),
            Content::Message(inner) => delimit(&encode(inner), &mut bytes),
        }
    }
    bytes
}
