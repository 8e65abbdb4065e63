//! Lists of `key = value`, in any order.

use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Lit, LitStr, Result, Token};

/// Reads comma-separated keys out of `known`, each at most once. `value` reads what follows a key.
pub fn parse(
    input: ParseStream,
    known: &[&str],
    mut value: impl FnMut(&Ident, ParseStream) -> Result<()>,
) -> Result<()> {
    let mut seen = Vec::new();
    while !input.is_empty() {
        if !input.peek(Ident::peek_any) {
            return Err(input.error(format!("expected a key: {}", quoted(known))));
        }
        let key = Ident::parse_any(input)?.unraw();
        if !known.iter().any(|name| key == name) {
            return Err(unknown("key", &key, known));
        }
        if seen.contains(&key) {
            return Err(Error::new(key.span(), format!("`{key}` is given twice")));
        }
        value(&key, input)?;
        seen.push(key);
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

/// Reads `= EXPRESSION`.
pub fn expression(key: &Ident, input: ParseStream) -> Result<Expr> {
    let has_equals = input.parse::<Option<Token![=]>>()?.is_some();
    if !has_equals || input.is_empty() || input.peek(Token![,]) {
        return Err(Error::new(key.span(), format!("expected `{key} = VALUE`")));
    }
    let mut value = input.parse()?;
    // A fragment of a `macro_rules!` arrives in invisible brackets.
    while let Expr::Group(group) = value {
        value = *group.expr;
    }
    Ok(value)
}

/// Reads `= LITERAL`, where `select` accepts literals of the `kind` that `key` takes.
pub fn literal<T>(
    key: &Ident,
    input: ParseStream,
    kind: &str,
    select: impl FnOnce(Lit) -> Option<T>,
) -> Result<T> {
    let value = expression(key, input)?;
    let selected = match &value {
        Expr::Lit(literal) => select(literal.lit.clone()),
        _ => None,
    };
    selected.ok_or_else(|| Error::new_spanned(value, format!("`{key}` takes {kind} literal")))
}

/// Reads `= "text"`.
pub fn string(key: &Ident, input: ParseStream) -> Result<LitStr> {
    literal(key, input, "a string", |literal| match literal {
        Lit::Str(string) => Some(string),
        _ => None,
    })
}

/// Reads `= "name"`: one word.
pub fn name(key: &Ident, input: ParseStream) -> Result<String> {
    let literal = string(key, input)?;
    let name = literal.value();
    if name.is_empty() || name.contains(char::is_whitespace) {
        let message = format!("`{key}` takes a name, which is not empty and has no spaces");
        return Err(Error::new(literal.span(), message));
    }
    Ok(name)
}

/// The error for a `word` that is not among the `known` ones, with the nearest if any is near.
pub fn unknown(kind: &str, word: &Ident, known: &[&str]) -> Error {
    let written = word.to_string().to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&written, name), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min();
    let advice = match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None => format!("expected one of {}", quoted(known)),
    };
    Error::new(word.span(), format!("unknown {kind} `{word}`; {advice}"))
}

fn quoted(words: &[&str]) -> String {
    format!("`{}`", words.join("`, `"))
}
