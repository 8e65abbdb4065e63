//! What the front ends need to know of `DataType`, beyond its names and numbers.

use serde::Serialize;

use crate::scan::enums::Enum;

/// `name,bits,GPU buffer,MLTensor`. This crate cannot call the compiled methods, so
/// `kernels/tests/names.rs` holds the file against them.
const FACTS: &str = include_str!("../data/data-type-facts.csv");

/// Where ONNX's schemas call a type otherwise.
const ONNX_NAMES: &[(&str, &str)] = &[("float32", "float"), ("float64", "double")];
/// Where NumPy does.
const NUMPY_NAMES: &[(&str, &str)] = &[("string", "object")];
/// The types that NumPy lacks, with their names in the package ml_dtypes.
const ML_DTYPES_NAMES: &[(&str, &str)] = &[
    ("bfloat16", "bfloat16"),
    ("float8e4m3fn", "float8_e4m3fn"),
    ("float8e4m3fnuz", "float8_e4m3fnuz"),
    ("float8e5m2", "float8_e5m2"),
    ("float8e5m2fnuz", "float8_e5m2fnuz"),
    ("float8e8m0", "float8_e8m0fnu"),
    ("float6e2m3", "float6_e2m3fn"),
    ("float6e3m2", "float6_e3m2fn"),
    ("float4e2m1", "float4_e2m1fn"),
    ("int4", "int4"),
    ("uint4", "uint4"),
    ("int2", "int2"),
    ("uint2", "uint2"),
];

/// A variant of `DataType` that a tensor can have.
#[derive(Serialize)]
pub struct ElementType<'a> {
    ident: &'a str,
    pub name: &'a str,
    number: i32,
    /// None for strings.
    bits: Option<u8>,
    /// The rest of its line of facts, as cells of a table.
    pub cells: String,
    onnx_name: &'a str,
    dtype_name: &'a str,
    needs_ml_dtypes: bool,
}

pub fn of(data_type: &Enum) -> Vec<ElementType<'_>> {
    let mut types = Vec::new();
    for variant in data_type.variants.iter().filter(|variant| !variant.is_sentinel) {
        let name = variant.name.as_str();
        let among = |names: &[(&str, &'static str)]| {
            names.iter().find_map(|&(ours, theirs)| (ours == name).then_some(theirs))
        };
        // A new type has no line until the code for its name is generated and compiled.
        let facts = FACTS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(','));
        let facts = facts.unwrap_or(",,");
        types.push(ElementType {
            ident: &variant.ident,
            name,
            number: variant.number,
            bits: facts.split(',').next().and_then(|bits| bits.parse().ok()),
            cells: facts.replace(',', " | "),
            onnx_name: among(ONNX_NAMES).unwrap_or(name),
            dtype_name: among(ML_DTYPES_NAMES).or(among(NUMPY_NAMES)).unwrap_or(name),
            needs_ml_dtypes: among(ML_DTYPES_NAMES).is_some(),
        });
    }
    types
}

#[cfg(test)]
mod tests {
    use opweave_grammar::types::ELEMENTS;

    use super::*;

    #[test]
    fn a_kernel_can_list_every_data_type() {
        let mut listable: Vec<_> = ELEMENTS.iter().map(|(_, name)| name.to_lowercase()).collect();
        let mut defined: Vec<_> = FACTS.lines().filter_map(|line| line.split(',').next()).collect();
        listable.sort();
        defined.sort();
        assert_eq!(listable, defined);
    }
}
