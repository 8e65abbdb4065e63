//! The operators that ONNX or ONNX Runtime define, and that no kernel runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

const SCHEMAS: &str = include_str!("../data/onnx-schemas.txt");
const REASONS: &str = include_str!("../data/missing-operators.txt");

/// Operators of one domain that are missing for one reason.
#[derive(Serialize)]
pub struct Gap {
    domain: &'static str,
    reason: &'static str,
    operators: Vec<&'static str>,
}

/// Every operator that ONNX defines, with its domain.
pub fn defined_by_onnx() -> BTreeSet<(&'static str, &'static str)> {
    let operator = |line: &'static str| {
        let (domain, rest) = line.split_once(' ').filter(|_| !line.starts_with('#'))?;
        Some((domain, rest.split(' ').next()?))
    };
    SCHEMAS.lines().filter_map(operator).collect()
}

/// All that is not `supported`, sorted by domain.
pub fn gaps(supported: &BTreeSet<(&str, &str)>) -> Vec<Gap> {
    let mut reasons = BTreeMap::new();
    reasons.extend(defined_by_onnx().into_iter().map(|operator| (operator, "Not written yet")));
    for paragraph in REASONS.split("\n\n").filter(|paragraph| !paragraph.starts_with('#')) {
        let mut lines = paragraph.lines();
        let (domain, reason) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        reasons.extend(lines.flat_map(str::split_whitespace).map(|op| ((domain, op), reason)));
    }

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for ((domain, op), reason) in reasons.into_iter().filter(|it| !supported.contains(&it.0)) {
        groups.entry((domain, reason)).or_default().push(op);
    }
    let gap = |((domain, reason), operators)| Gap { domain, reason, operators };
    groups.into_iter().map(gap).collect()
}
