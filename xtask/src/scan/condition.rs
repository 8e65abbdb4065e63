//! When the compiler builds an item: the `#[cfg]` on it, and on all that encloses it.

use std::fmt;

use serde::{Serialize, Serializer};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitStr, Token};

/// Predicates that must all hold. It displays as what stands between the parentheses of `cfg`.
#[derive(Clone, Default)]
pub struct Condition(Vec<Predicate>);

impl Condition {
    pub(super) fn add(&mut self, predicate: Predicate) {
        if !self.0.contains(&predicate) {
            self.0.push(predicate);
        }
    }

    /// Whether no `#[cfg]` applies at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it holds outside of tests, unless that depends on the system or on features.
    pub fn holds(&self) -> Option<bool> {
        all(self.0.iter().map(Predicate::holds))
    }

    /// Whether `other` plainly holds wherever this does.
    pub fn implies(&self, other: &Self) -> bool {
        other.0.iter().all(|needed| needed.holds() == Some(true) || self.0.contains(needed))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0[..] {
            [only] => only.fmt(f),
            several => Predicate::Call("all".into(), several.to_vec()).fmt(f),
        }
    }
}

/// A template sees the text, or nothing for an empty condition.
impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (!self.is_empty()).then(|| self.to_string()).serialize(serializer)
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Predicate {
    /// `unix`
    Name(String),
    /// `feature = "logger"`
    Value(String, String),
    /// `all(..)`, `any(..)` or `not(..)`
    Call(String, Vec<Predicate>),
}

impl Predicate {
    fn holds(&self) -> Option<bool> {
        let negate = |value: Option<bool>| value.map(|value| !value);
        match self {
            Self::Name(name) => match name.as_str() {
                "true" => Some(true),
                "false" | "test" | "doctest" => Some(false),
                _ => None,
            },
            Self::Value(..) => None,
            Self::Call(name, operands) => {
                let values = operands.iter().map(Self::holds);
                match name.as_str() {
                    "all" => all(values),
                    "any" => negate(all(values.map(negate))),
                    "not" => negate(all(values)),
                    _ => None,
                }
            }
        }
    }
}

/// One that is false decides, whatever is unknown of the others.
fn all(values: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let values: Vec<_> = values.collect();
    if values.contains(&Some(false)) {
        return Some(false);
    }
    (!values.contains(&None)).then_some(true)
}

impl Parse for Predicate {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let name = Ident::parse_any(input)?.to_string();
        if input.parse::<Option<Token![=]>>()?.is_some() {
            Ok(Self::Value(name, input.parse::<LitStr>()?.value()))
        } else if input.peek(syn::token::Paren) {
            let operands;
            syn::parenthesized!(operands in input);
            let operands = operands.parse_terminated(Self::parse, Token![,])?;
            Ok(Self::Call(name, operands.into_iter().collect()))
        } else {
            Ok(Self::Name(name))
        }
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Value(name, value) => write!(f, "{name} = {value:?}"),
            Self::Call(name, operands) => {
                let operands: Vec<_> = operands.iter().map(Self::to_string).collect();
                write!(f, "{name}({})", operands.join(", "))
            }
        }
    }
}
