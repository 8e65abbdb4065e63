//! The hash behind scikit-learn's FeatureHasher.

use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [i32, u32, i64, u64, f32, f64, string], note = "on the host")]
fn murmur_hash3(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = true)] positive: bool,
    #[attr(default = 0)] seed: i64,
) -> Result<Tensor> {
    let data = cx.dense_data(&x)?;
    let keys: Vec<&[u8]> = match x.dtype().size_in_bytes(1) {
        Some(size) if x.dtype() != DataType::String => data.bytes().chunks(size).collect(),
        _ => data.strings().iter().map(String::as_bytes).collect(),
    };
    let hashes = keys.into_iter().map(|key| murmur3(key, seed as u32));
    let (dtype, number): (_, fn(u32) -> i64) = match positive {
        true => (DataType::Uint32, i64::from),
        false => (DataType::Int32, |hash| hash.cast_signed().into()),
    };
    cx.host_tensor(x.shape(), dtype, hashes.map(number))
}

/// MurmurHash3 in its 32-bit form for x86.
fn murmur3(key: &[u8], seed: u32) -> u32 {
    let scrambled = |bytes: &[u8]| {
        let word = bytes.iter().rfold(0_u32, |word, &byte| word << 8 | u32::from(byte));
        word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
    };
    let (words, tail) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(seed, |hash, word| {
        (hash ^ scrambled(word)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    hash ^= scrambled(tail) ^ key.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
