//! Every variant of every template translates for Metal and DirectX 12, which no test can run, and
//! holds nothing that fast math would drop. It needs no GPU.

mod adapters;
mod node;
mod nodes;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{CooperativeSize, Expression, Literal, Module, TypeInner};
use opweave_kernels::PROOF_SHADER;
use opweave_kernels::registry::Registry;
use opweave_kernels::trace::{Load, Probe};

/// naga has subgroups without it, and refuses it.
const BROWSERS_ONLY: &str = "enable subgroups;";

struct Variant {
    name: String,
    wgsl: String,
    module: Module,
    info: ModuleInfo,
}

static VARIANTS: LazyLock<Vec<Variant>> = LazyLock::new(|| {
    let (registry, mut seen) = (Registry::new(&[]), HashSet::new());
    let mut variants = vec![Variant::new("the proof".into(), PROOF_SHADER.into())];
    variants.extend([false, true].map(library));
    let tuned = adapters::all().map(|(adapter, device)| (adapter, device, nodes::tuned()));
    let others = [
        ("any adapter", adapters::PLAIN, [nodes::plain(), nodes::large()].concat()),
        ("Vulkan", adapters::with_f64(), [nodes::double(), nodes::classical()].concat()),
        ("small bindings", adapters::paged(), nodes::large()),
    ];
    for (adapter, device, nodes) in tuned.into_iter().chain(others) {
        for node in nodes {
            let launches = node.launches(&registry, &device);
            for launch in launches.unwrap_or_else(|error| panic!("{node:?}: {error}")) {
                if seen.insert(launch.shader.clone()) {
                    let name = format!("on {adapter}, {launch}");
                    variants.push(Variant::new(name, launch.shader.wgsl().unwrap()));
                }
            }
        }
    }
    variants.extend(probes());
    variants
});

impl Variant {
    fn new(name: String, wgsl: String) -> Self {
        let module = naga::front::wgsl::parse_str(&wgsl.replace(BROWSERS_ONLY, ""))
            .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&wgsl)));
        let info = (Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module))
            .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&wgsl)));
        Self { name, wgsl, module, info }
    }

    fn fragment_size(&self) -> Option<CooperativeSize> {
        self.module.types.iter().find_map(|(_, it)| match it.inner {
            TypeInner::CooperativeMatrix { rows, .. } => Some(rows),
            _ => None,
        })
    }

    /// wgpu offers it only on Vulkan.
    fn has_f64(&self) -> bool {
        self.wgsl.contains("-> f64")
    }

    fn functions(&self) -> impl Iterator<Item = &naga::Function> {
        let entry_points = self.module.entry_points.iter().map(|entry| &entry.function);
        self.module.functions.iter().map(|(_, function)| function).chain(entry_points)
    }
}

/// The files of `templates/wgsl` with this extension, and their text.
fn sources(extension: &str) -> Vec<(PathBuf, String)> {
    let list = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), env!("TEMPLATES"), "/wgsl"));
    let files =
        list(root).flat_map(|it| list(&it)).filter(|it| it.extension().unwrap() == extension);
    files.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn probes() -> impl Iterator<Item = Variant> {
    let load = Load { workgroups: 1, turns: 1 };
    adapters::all().into_iter().flat_map(move |(adapter, device)| {
        let fragments = device.features.matrices().map(|_| Probe::Fragments(load));
        [Probe::Arithmetic(load)].into_iter().chain(fragments).map(move |probe| {
            let wgsl = probe.launch(&device).unwrap().shader.wgsl().unwrap();
            Variant::new(format!("on {adapter}, {probe:?}"), wgsl)
        })
    })
}

/// All of the library, with what the interface would declare for it.
fn library(has_f64: bool) -> Variant {
    let interface = "const FMA_IS_FUSED = false;
        struct Uniforms { workgroups: u32, infinity_bits: u32 }
        @group(0) @binding(0) var<uniform> uniforms: Uniforms;\n";
    let files =
        sources("wgsl").into_iter().filter(|it| it.0.parent().unwrap().ends_with("library"));
    let files = files.filter(|(_, text)| has_f64 || !text.contains("-> f64"));
    let text = files.fold(interface.to_owned(), |all, (_, text)| all + &text);
    let (features, code): (Vec<_>, _) =
        text.lines().partition(|it| it.trim().starts_with("enable "));
    Variant::new("the library".into(), [features, code].concat().join("\n"))
}

#[test]
fn each_translates_to_msl() {
    let options = msl::Options { lang_version: (2, 3), ..Default::default() };
    let is_for_metal =
        |it: &&Variant| it.fragment_size() != Some(CooperativeSize::Sixteen) && !it.has_f64();
    for Variant { name, module, info, .. } in VARIANTS.iter().filter(is_for_metal) {
        if let Err(error) = msl::write_string(module, info, &options, &Default::default()) {
            panic!("{name}: {error}");
        }
    }
}

#[test]
fn each_translates_to_hlsl() {
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() };
    let is_for_directx = |it: &&Variant| it.fragment_size().is_none() && !it.has_f64();
    for Variant { name, module, info, .. } in VARIANTS.iter().filter(is_for_directx) {
        let (mut text, pipeline) = (String::new(), Default::default());
        let written = hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None);
        if let Err(error) = written {
            panic!("{name}: {error}");
        }
    }
}

/// naga translates a pointer to vectors too, and Metal's compiler then refuses it.
#[test]
fn metal_loads_and_stores_its_fragments_as_scalars() {
    let on_metal = VARIANTS.iter().filter(|it| it.fragment_size() == Some(CooperativeSize::Eight));
    let mut arrays = 0;
    for Variant { name, module, .. } in on_metal {
        let variables = module.global_variables.iter().map(|(_, variable)| variable);
        for variable in variables.filter(|it| it.space == naga::AddressSpace::WorkGroup) {
            if let TypeInner::Array { base, .. } = module.types[variable.ty].inner {
                assert!(matches!(module.types[base].inner, TypeInner::Scalar(_)), "{name}");
                arrays += 1;
            }
        }
    }
    assert!(arrays > 0);
}

#[test]
fn none_has_a_constant_infinity_or_nan() {
    // Of the NaNs only the quiet one without a payload, since masks look like the others.
    let is_special = |bits: u32| bits & 0x7fbf_ffff == f32::INFINITY.to_bits();
    for variant in VARIANTS.iter() {
        let arenas = variant.functions().map(|function| &function.expressions);
        for (_, expression) in
            arenas.chain([&variant.module.global_expressions]).flat_map(|it| it.iter())
        {
            let is_special = match *expression {
                Expression::Literal(Literal::F32(value)) => !value.is_finite(),
                Expression::Literal(Literal::F16(value)) => !value.is_finite(),
                Expression::Literal(Literal::U32(bits)) => is_special(bits),
                Expression::Literal(Literal::I32(bits)) => is_special(bits.cast_unsigned()),
                _ => false,
            };
            assert!(!is_special, "{expression:?} {}", variant.name);
        }
    }
}

/// Holds `nodes` to its word: a new template, or a new branch in one, needs a node there.
#[test]
fn every_line_of_every_template_is_rendered() {
    let lines: HashSet<_> = VARIANTS.iter().flat_map(|it| it.wgsl.lines()).map(str::trim).collect();
    let rendered = Vec::from_iter(lines).join("\n");
    let mut missing = Vec::new();
    for (path, text) in sources("tera") {
        let without = |text: &str, open: &str, close: &str| {
            let pieces = text.split(open).filter_map(|piece| piece.rsplit(close).next());
            pieces.collect::<Vec<_>>().join("\n")
        };
        let literal = without(&without(&without(&text, "{#", "#}"), "{%", "%}"), "{{", "}}");
        // The linker takes declarations out, and `with_element` replaces its placeholder.
        let is_kept =
            |piece: &&str| !["import ", "enable ", "ELEMENT"].iter().any(|it| piece.contains(it));
        let absent =
            literal.lines().map(str::trim).filter(is_kept).filter(|it| !rendered.contains(it));
        missing.extend(absent.map(|piece| format!("{}: {piece}", path.display())));
    }
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}
