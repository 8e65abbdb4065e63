//! Loads a model, rewrites it and plans a run.

#![no_main]

mod wire;

use opweave::{Limits, Model};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Low enough that anything slow or large is a fault.
    let limits = Limits::new().nodes(1 << 12).tensor_bytes(1 << 24).host_elements(1 << 15);
    if let Ok(model) = Model::from_bytes_with(bytes, limits) {
        for optimizes in [true, false] {
            drop(opweave::fuzzing::plan(&model, optimizes));
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    match wire::mutate(&data[..size], &mut rng) {
        Some(changed) if changed.len() <= max_size && rng.u8(..8) > 0 => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
