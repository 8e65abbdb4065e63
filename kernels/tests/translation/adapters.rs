//! Made-up adapters, which between them have every feature that a template asks about.

use opweave_kernels::{Capabilities, Features, Subgroups, Tier};

pub const PLAIN: Capabilities = Capabilities::BASELINE;

pub fn paged() -> Capabilities {
    Capabilities { binding_size: 1 << 20, ..PLAIN }
}

pub fn with_f64() -> Capabilities {
    Capabilities { features: Features { u64: true, f64: true, ..Features::NONE }, ..PLAIN }
}

pub fn all() -> [(&'static str, Capabilities); 6] {
    let native = |kibibytes: usize, [min, max, expected]: [usize; 3], matrices: Option<usize>| {
        let features = Features {
            subgroups: Some(Subgroups { min, max, expected }),
            f16: true,
            u64: true,
            matrix_shapes: matrices.map(|size| [size; 3]).into_iter().collect(),
            rounds_to_nearest: expected == 32,
            fuses_fma: min == max,
            has_few_registers: matrices == Some(8),
            ..Features::NONE
        };
        Capabilities {
            tier: if matrices.is_some() { Tier::Matrix } else { Tier::Native },
            workgroup_memory: kibibytes << 10,
            compute_units: 132,
            features,
            ..PLAIN
        }
    };
    let mut browser = native(32, [32, 128, 32], None);
    (browser.features.is_browser, browser.features.rounds_to_nearest) = (true, false);
    browser.features.u64 = false;
    [
        ("a browser", PLAIN),
        ("a browser with subgroups", browser),
        ("DirectX 12", native(32, [4, 128, 64], None)),
        ("Apple", Capabilities { float16_products: true, ..native(32, [4, 64, 32], Some(8)) }),
        ("AMD", native(64, [32, 64, 64], Some(16))),
        ("NVIDIA", native(48, [32, 32, 32], Some(16))),
    ]
}
