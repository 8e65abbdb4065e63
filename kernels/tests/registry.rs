//! Holds the compiled kernels against the scan of their source, and against ONNX's schemas.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use opweave_kernels::KERNELS;
use opweave_kernels::registry::{Declaration, Registry, declaration};

/// The runtime passes over it, so no kernel declares it.
const INERT_ATTRIBUTE: &str = "consumed_inputs";

/// Versions that ONNX Runtime defines in ONNX's own domain: its own, and those that ONNX withdrew.
const EXTENSIONS: &[(&str, u32)] = &[
    ("Affine", 1),
    ("Crop", 1),
    ("DynamicSlice", 1),
    ("ImageScaler", 1),
    ("LayerNormalization", 1),
    ("MeanVarianceNormalization", 1),
    ("MemcpyFromHost", 1),
    ("MemcpyToHost", 1),
    ("ParametricSoftplus", 1),
    ("Scale", 1),
    ("ScaledTanh", 1),
    ("SimplifiedLayerNormalization", 1),
    ("ThresholdedRelu", 1),
];

/// One version of a standard operator.
struct Schema {
    since: u32,
    is_deprecated: bool,
    attributes: Vec<&'static str>,
}

/// The versions of each domain's operators, oldest first.
static SCHEMAS: LazyLock<BTreeMap<(&str, &str), Vec<Schema>>> = LazyLock::new(|| {
    let listing = fs::read_to_string("../xtask/data/onnx-schemas.txt").unwrap().leak();
    let mut schemas = BTreeMap::<_, Vec<_>>::new();
    for line in listing.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = line.split(' ').collect();
        let [domain, op, since, ref details @ ..] = words[..] else { panic!("{line:?} is short") };
        let is_deprecated = details == ["(deprecated)"];
        let mut attributes = if is_deprecated { Vec::new() } else { details.to_vec() };
        attributes.retain(|&name| name != INERT_ATTRIBUTE);
        let schema = Schema { since: since.parse().unwrap(), is_deprecated, attributes };
        schemas.entry((domain, op)).or_default().push(schema);
    }
    schemas
});

fn kernels() -> impl Iterator<Item = &'static Declaration> {
    KERNELS.iter().copied().map(declaration)
}

/// The last opset of `domain`, if it is one of ONNX's.
fn latest_opset(domain: &str) -> Option<u32> {
    let operators = SCHEMAS.iter().filter(|((own, _), _)| *own == domain);
    operators.flat_map(|(_, versions)| versions).map(|schema| schema.since).max()
}

/// Each opset of each standard operator that has a kernel, with the schema in force.
fn covered_opsets() -> Vec<(&'static str, &'static str, u32, &'static Schema)> {
    let mut covered = Vec::new();
    for (&(domain, op), versions) in SCHEMAS.iter() {
        if !kernels().any(|kernel| (kernel.domain, kernel.op) == (domain, op)) {
            continue;
        }
        for opset in 1..=latest_opset(domain).unwrap() {
            let schema = versions.iter().rfind(|schema| schema.since <= opset);
            let schema = schema.filter(|schema| !schema.is_deprecated);
            covered.extend(schema.map(|schema| (domain, op, opset, schema)));
        }
    }
    covered
}

#[track_caller]
fn assert_none(mut problems: Vec<String>) {
    problems.dedup();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn each_kernel_serves_the_versions_that_the_scan_read() {
    let listed = include_str!("../src/generated/registry.rs").lines();
    let scanned: Vec<_> = listed.filter_map(|line| line.split_once("::KERNEL, // ")).collect();
    assert_eq!(scanned.len(), KERNELS.len());

    const FAR_FUTURE: u32 = 100;
    let registry = Registry::new(&[]);
    for (kernel, (path, comment)) in kernels().zip(scanned) {
        let Declaration { domain, op, function, .. } = kernel;
        let serves = |&opset: &u32| {
            registry.resolve(domain, op, opset).iter().any(|&found| std::ptr::eq(found, kernel))
        };
        let versions = match (1..=FAR_FUTURE).filter(serves).collect::<Vec<_>>()[..] {
            [] => panic!("{function} serves no opset"),
            [only] => only.to_string(),
            [first, .., FAR_FUTURE] => format!("{first}+"),
            [first, .., last] => format!("{first}-{last}"),
        };
        assert_eq!(comment, format!("{domain} {op} {versions}"));
        assert!(path.ends_with(function), "{path} is not {function}");
    }
}

#[test]
fn every_since_is_a_version_that_onnx_defined() {
    let is_invented = |kernel: &&Declaration| {
        let mut versions = SCHEMAS.get(&(kernel.domain, kernel.op)).into_iter().flatten();
        latest_opset(kernel.domain).is_some()
            && !versions.any(|schema| schema.since == kernel.since)
            && !EXTENSIONS.contains(&(kernel.op, kernel.since))
    };
    let describe = |kernel: &Declaration| format!("ONNX has no {} {}", kernel.op, kernel.since);
    assert_none(kernels().filter(is_invented).map(describe).collect());
}

#[test]
fn no_operator_has_a_gap_in_its_versions() {
    let registry = Registry::new(&[]);
    let mut problems = Vec::new();
    for (domain, op, opset, schema) in covered_opsets() {
        if registry.resolve(domain, op, opset).is_empty() {
            problems.push(format!("no kernel serves all opsets of {op} {}", schema.since));
        }
    }
    assert_none(problems);
}

#[test]
fn no_attribute_is_left_undeclared() {
    let registry = Registry::new(&[]);
    let mut problems = Vec::new();
    for (domain, op, opset, schema) in covered_opsets() {
        for kernel in registry.resolve(domain, op, opset) {
            let lacking: Vec<_> =
                schema.attributes.iter().filter(|name| !kernel.attributes.contains(name)).collect();
            if !lacking.is_empty() {
                let function = kernel.function;
                problems.push(format!("`{function}` lacks {lacking:?} of {op} {}", schema.since));
            }
        }
    }
    assert_none(problems);
}

#[test]
fn no_attribute_is_invented() {
    let mut problems = Vec::new();
    for kernel in kernels().filter(|kernel| !EXTENSIONS.contains(&(kernel.op, kernel.since))) {
        let Some(versions) = SCHEMAS.get(&(kernel.domain, kernel.op)) else { continue };
        for name in kernel.attributes {
            if !versions.iter().any(|schema| schema.attributes.contains(name)) {
                problems.push(format!("no version of {} has the attribute {name:?}", kernel.op));
            }
        }
    }
    assert_none(problems);
}
