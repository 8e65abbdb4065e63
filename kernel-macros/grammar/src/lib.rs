//! What stands between the parentheses of `#[kernel(..)]`.
//!
//! The macro and xtask share this parser, so the table of operators and the compiler cannot read an
//! attribute differently.

pub mod keys;
pub mod types;

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Lit, Result};

use types::Types;

/// The checked arguments of one `#[kernel]`.
pub struct Arguments {
    /// The operator's domain.
    pub domain: String,
    /// The first opset version.
    pub since: u32,
    /// The last opset version, if it is stated.
    pub until: Option<u32>,
    /// The element types that the kernel accepts.
    pub types: Types,
    /// The comment in the table of operators.
    pub note: String,
    /// Whether equal inputs and attributes give equal outputs.
    pub is_pure: bool,
    op: Option<String>,
}

impl Arguments {
    /// The operator's name: the `op` key, or else `function` in PascalCase.
    pub fn operator(&self, function: &Ident) -> String {
        self.op.clone().unwrap_or_else(|| pascal_case(&function.unraw().to_string()))
    }
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> Result<Self> {
        let (mut domain, mut since, mut until, mut op) = (None, None, None, None);
        let (mut types, mut note, mut is_pure) = (Types::default(), String::new(), true);
        let known = ["domain", "since", "until", "op", "types", "pure", "note"];
        keys::parse(input, &known, |key, input| {
            match key.to_string().as_str() {
                "domain" => domain = Some(keys::name(key, input)?),
                "since" => since = Some(version(key, input)?),
                "until" => until = Some(version(key, input)?),
                "op" => op = Some(keys::name(key, input)?),
                "types" => types = Types::parse(key, input)?,
                "pure" => is_pure = boolean(key, input)?,
                _ => note = keys::string(key, input)?.value(),
            }
            Ok(())
        })?;

        let domain = domain.ok_or_else(|| missing("domain", "\"ai.onnx\""))?;
        let (since, _) = since.ok_or_else(|| missing("since", "13"))?;
        if let Some((until, span)) = until
            && until < since
        {
            return Err(Error::new(span, format!("`until = {until}` is before `since = {since}`")));
        }
        Ok(Self { domain, since, until: until.map(|(until, _)| until), types, note, is_pure, op })
    }
}

fn missing(key: &str, example: &str) -> Error {
    Error::new(Span::call_site(), format!("missing key `{key}`, as in `{key} = {example}`"))
}

fn boolean(key: &Ident, input: ParseStream) -> Result<bool> {
    keys::literal(key, input, "a boolean", |literal| match literal {
        Lit::Bool(boolean) => Some(boolean.value),
        _ => None,
    })
}

fn version(key: &Ident, input: ParseStream) -> Result<(u32, Span)> {
    let literal = keys::literal(key, input, "an integer", |literal| match literal {
        Lit::Int(integer) => Some(integer),
        _ => None,
    })?;
    let problem = match literal.base10_parse::<i128>() {
        Ok(..=0) => "opset versions start at 1".to_owned(),
        _ => match literal.base10_parse() {
            Ok(version) => return Ok((version, literal.span())),
            Err(_) => format!("{literal} is too large for an opset version"),
        },
    };
    Err(Error::new(literal.span(), problem))
}

fn pascal_case(snake_case: &str) -> String {
    let mut name = String::new();
    for word in snake_case.split('_') {
        let mut letters = word.chars();
        name.extend(letters.next().into_iter().flat_map(char::to_uppercase));
        name.extend(letters);
    }
    name
}
