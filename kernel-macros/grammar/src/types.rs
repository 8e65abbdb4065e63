//! The names in `types = [..]`.

use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Result};

use super::keys;

/// Names that stand for several types. A member may be a group itself.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("numbers", &["floats", "integers"]),
    ("floats", &["f16", "bf16", "f32", "f64"]),
    ("integers", &["signed", "unsigned"]),
    ("signed", &["i8", "i16", "i32", "i64"]),
    ("unsigned", &["u8", "u16", "u32", "u64"]),
];

/// Each type's name and its variant of `DataType`, in the order in which tables list them.
pub const ELEMENTS: &[(&str, &str)] = &[
    ("f16", "Float16"),
    ("bf16", "Bfloat16"),
    ("f32", "Float32"),
    ("f64", "Float64"),
    ("i8", "Int8"),
    ("i16", "Int16"),
    ("i32", "Int32"),
    ("i64", "Int64"),
    ("u8", "Uint8"),
    ("u16", "Uint16"),
    ("u32", "Uint32"),
    ("u64", "Uint64"),
    ("bool", "Bool"),
    ("string", "String"),
    ("i4", "Int4"),
    ("u4", "Uint4"),
    ("i2", "Int2"),
    ("u2", "Uint2"),
    ("f8e4m3fn", "Float8E4M3Fn"),
    ("f8e4m3fnuz", "Float8E4M3Fnuz"),
    ("f8e5m2", "Float8E5M2"),
    ("f8e5m2fnuz", "Float8E5M2Fnuz"),
    ("f8e8m0", "Float8E8M0"),
    ("f6e2m3", "Float6E2M3"),
    ("f6e3m2", "Float6E3M2"),
    ("f4e2m1", "Float4E2M1"),
    ("complex64", "Complex64"),
    ("complex128", "Complex128"),
];

/// Every valid name, groups first.
pub fn names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().map(|group| group.0).chain(ELEMENTS.iter().map(|element| element.0))
}

/// Whether `name` is `other`, or a group that holds it.
pub fn covers(name: &str, other: &str) -> bool {
    let group = GROUPS.iter().find(|group| group.0 == name);
    name == other || group.is_some_and(|group| group.1.iter().any(|member| covers(member, other)))
}

/// The names that a kernel lists. With none, it accepts any type.
#[derive(Clone, Debug, Default)]
pub struct Types(pub Vec<&'static str>);

impl Types {
    /// Reads `= [NAME, ..]`.
    pub(super) fn parse(key: &Ident, input: ParseStream) -> Result<Self> {
        let list = match keys::expression(key, input)? {
            Expr::Array(list) => list,
            other => {
                return Err(Error::new_spanned(other, "`types` takes a list, as in `[f32, i64]`"));
            }
        };
        if list.elems.is_empty() {
            let message = "`types` is empty; leave it out to accept any type";
            return Err(Error::new_spanned(list, message));
        }
        list.elems.iter().map(type_name).collect::<Result<_>>().map(Self)
    }

    /// The entries of [`ELEMENTS`] that the names stand for.
    pub fn elements(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        ELEMENTS.iter().copied().filter(|element| self.0.iter().any(|name| covers(name, element.0)))
    }
}

fn type_name(entry: &Expr) -> Result<&'static str> {
    let word = match entry {
        Expr::Group(group) => return type_name(&group.expr),
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    };
    let word = word.ok_or_else(|| Error::new_spanned(entry, "expected a type, as in `f32`"))?;
    if let Some(name) = names().find(|name| word == name) {
        return Ok(name);
    }
    // Messages and ONNX say `float32`, so that is the likeliest mistake.
    let written = word.to_string();
    Err(match ELEMENTS.iter().find(|(_, variant)| variant.eq_ignore_ascii_case(&written)) {
        Some((name, _)) => {
            Error::new(word.span(), format!("unknown type `{word}`; did you mean `{name}`?"))
        }
        None => keys::unknown("type", word, &names().collect::<Vec<_>>()),
    })
}
