//! What the name tables in `generated/names.rs` share.

use std::fmt::Display;
use std::str::FromStr;

/// A name or number that belongs to no variant of an enum. Its message lists the valid ones.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} {given}; expected one of {valid}")]
pub struct UnknownName {
    kind: &'static str,
    given: String,
    valid: String,
}

/// An enum whose names and numbers `cargo xtask gen-debug` writes.
pub trait Named: FromStr<Err = UnknownName> + TryFrom<i64, Error = UnknownName> + Display {
    /// What a message calls the enum: `data type`.
    const KIND: &'static str;

    /// The error for a `name` that none of `valid` has.
    fn unknown_name(name: &str, valid: &[Self]) -> UnknownName {
        let valid: Vec<_> = valid.iter().map(Self::to_string).collect();
        UnknownName { kind: Self::KIND, given: format!("{name:?}"), valid: valid.join(", ") }
    }

    /// The error for a `number` that none of `valid` has.
    fn unknown_number(number: i64, valid: &[Self], number_of: fn(Self) -> i32) -> UnknownName
    where
        Self: Copy,
    {
        let valid: Vec<_> =
            valid.iter().map(|&variant| format!("{} ({variant})", number_of(variant))).collect();
        UnknownName { kind: Self::KIND, given: number.to_string(), valid: valid.join(", ") }
    }
}
