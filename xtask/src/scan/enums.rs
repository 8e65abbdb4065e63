//! Finds each enum that derives `Named`, and works out its variants' names and numbers.

use std::sync::LazyLock;

use heck::{ToKebabCase, ToShoutySnakeCase, ToSnakeCase};
use opweave_grammar::keys;
use regex::Regex;
use serde::Serialize;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Expr, Fields, Ident, ItemEnum, Lit, Meta, UnOp};

use super::scope::Scope;
use super::tree::Item;
use super::{Condition, Tree, regex};

type Result<T, E = Error> = std::result::Result<T, E>;

/// An enum that derives `Named`.
#[derive(Serialize)]
pub struct Enum {
    pub ident: String,
    /// Its path inside its crate: `dtype::DataType`.
    pub path: String,
    /// What a message calls it: `data type`.
    pub kind: String,
    pub doc: String,
    pub condition: Condition,
    pub variants: Vec<Variant>,
}

#[derive(Serialize)]
pub struct Variant {
    pub ident: String,
    pub name: String,
    /// All that `FromStr` takes: the name, then the prefixed forms.
    pub spellings: Vec<String>,
    pub number: i32,
    pub is_sentinel: bool,
    pub doc: String,
}

static DERIVE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[\[\s,]derive\s*\((?:[^)]*[\s,:#])?Named\s*[,)]"));
static ALIAS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)^(?:pub[^;{]*)?use[\s:{].*[\s,:{]Named\s+as\s+_?[^\s_,;}]"));

/// The named enums of `tree`, less the skipped ones. The error has each problem's file and line.
pub fn find(tree: &Tree) -> anyhow::Result<Vec<Enum>> {
    let (mut enums, mut problems) = (Vec::new(), tree.problems.clone());
    for item in &tree.items {
        if item.attributes().any(|(_, code)| DERIVE.is_match(code)) {
            match parse(item) {
                Ok(named) => enums.extend(named),
                Err(problem) => problems.push(problem),
            }
        } else if item.body().contains("Named") && ALIAS.is_match(item.body()) {
            let place = item.source.place(item.outline.body.start);
            problems.push(format!("{place}: the scan knows `Named` only by its own name"));
        }
    }
    super::report(&problems)?;
    Ok(enums)
}

fn parse(item: &Item) -> Result<Option<Enum>, String> {
    let Item { source, outline, scope } = item;
    let place = source.place(outline.body.start);
    if let Some(doubt) = scope.doubt {
        return Err(format!("{place}: {doubt}"));
    }
    let name = match outline.declaration(&source.code) {
        Some(declared) if declared.keyword == "enum" => declared.name,
        _ => return Err(format!("{place}: only an enum can derive `Named`")),
    };
    let parser = |input: ParseStream| {
        // The first item of a file follows the file's own doc comments.
        Attribute::parse_inner(input)?;
        read(&input.parse()?, scope)
    };
    parser.parse_str(&source.text[outline.start..outline.body.end]).map_err(|error| {
        let line = source.line(outline.start) + error.span().start().line.saturating_sub(1);
        format!("{}:{line}: enum {name}: {error}", source.path.display())
    })
}

/// How an enum turns identifiers into names.
struct Style {
    case: fn(&str) -> String,
    prefix: String,
}

fn read(item: &ItemEnum, scope: &Scope) -> Result<Option<Enum>> {
    let (mut case, mut prefix, mut skip) = (None, String::new(), false);
    options(&item.attrs, &["case", "strip_prefix", "skip"], |key, input| {
        match key.to_string().as_str() {
            "case" => case = Some(read_case(key, input)?),
            "strip_prefix" => prefix = keys::name(key, input)?,
            _ => skip = true,
        }
        Ok(())
    })?;
    if skip {
        return Ok(None);
    }
    if scope.is_local {
        return fail(&item.ident, "generated code cannot name it; move it out into a module");
    }
    let style = Style { case: case.unwrap_or(str::to_kebab_case), prefix };

    let mut variants: Vec<Variant> = Vec::new();
    for variant in &item.variants {
        let ident = &variant.ident;
        let new = read_variant(variant, &item.ident, &style, variants.last())
            .map_err(|error| Error::new(error.span(), format!("variant {ident}: {error}")))?;
        for old in &variants {
            if let Some(name) = new.spellings.iter().find(|name| old.spellings.contains(name)) {
                return fail(ident, &format!("{} and {ident} are both named {name:?}", old.ident));
            }
        }
        variants.push(new);
    }
    if variants.iter().all(|variant| variant.is_sentinel) {
        return fail(&item.ident, "it has no variant to name");
    }

    let ident = item.ident.to_string();
    Ok(Some(Enum {
        path: scope.path_of(&ident),
        kind: ident.to_kebab_case().replace('-', " "),
        ident,
        doc: doc(&item.attrs),
        condition: scope.condition.clone(),
        variants,
    }))
}

fn read_case(key: &Ident, input: ParseStream) -> Result<fn(&str) -> String> {
    const KNOWN: &str = "kebab-case, lowercase, snake_case or SCREAMING_SNAKE_CASE";
    match keys::name(key, input)?.as_str() {
        "kebab-case" => Ok(str::to_kebab_case),
        "lowercase" => Ok(str::to_lowercase),
        "snake_case" => Ok(str::to_snake_case),
        "SCREAMING_SNAKE_CASE" => Ok(str::to_shouty_snake_case),
        other => fail(key, &format!("unknown case {other:?}; expected {KNOWN}")),
    }
}

fn read_variant(
    variant: &syn::Variant,
    owner: &Ident,
    style: &Style,
    previous: Option<&Variant>,
) -> Result<Variant> {
    if !matches!(variant.fields, Fields::Unit) {
        return fail(&variant.ident, "a named variant can have no fields");
    }
    if variant.attrs.iter().any(|attribute| attribute.path().is_ident("cfg")) {
        return fail(
            &variant.ident,
            "every build has the same names and numbers; remove its `cfg`",
        );
    }
    let (mut rename, mut is_sentinel) = (None, false);
    options(&variant.attrs, &["rename", "sentinel"], |key, input| {
        if key == "rename" {
            rename = Some(keys::name(key, input)?);
        } else {
            is_sentinel = true;
        }
        Ok(())
    })?;

    let ident = variant.ident.unraw().to_string();
    let short = ident.strip_prefix(&style.prefix).filter(|rest| !rest.is_empty());
    let name = rename.unwrap_or_else(|| (style.case)(short.unwrap_or(&ident)));
    let mut spellings = vec![name.clone()];
    if !style.prefix.is_empty() {
        spellings.extend([(style.case)(&ident), ident.clone()]);
    }
    spellings.push(format!("{owner}::{ident}"));
    spellings.dedup();

    let number = match &variant.discriminant {
        Some((_, value)) => integer(value),
        None => previous.map_or(Some(0), |previous| previous.number.checked_add(1)),
    };
    let Some(number) = number else {
        return fail(&variant.ident, "its number must be a literal that fits an i32");
    };
    Ok(Variant {
        ident: variant.ident.to_string(),
        name,
        spellings,
        number,
        is_sentinel,
        doc: doc(&variant.attrs),
    })
}

/// Passes each key of each `#[named(..)]` to `value`.
fn options(
    attributes: &[Attribute],
    known: &[&str],
    mut value: impl FnMut(&Ident, ParseStream) -> Result<()>,
) -> Result<()> {
    static READ: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(?:Named\b|(?:named|cfg)\s*\()"));
    for list in attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok()) {
        if list.path.is_ident("named") {
            list.parse_args_with(|input: ParseStream| keys::parse(input, known, &mut value))?;
        } else if list.path.is_ident("cfg_attr") && READ.is_match(&list.tokens.to_string()) {
            let message = "the scan follows no `Named`, `named` or `cfg` within a `cfg_attr`";
            return Err(Error::new_spanned(list, message));
        }
    }
    Ok(())
}

fn fail<T>(at: &Ident, message: &str) -> Result<T> {
    Err(Error::new(at.span(), message))
}

fn integer(value: &Expr) -> Option<i32> {
    match value {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) => literal.base10_parse().ok(),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Some(-integer(&unary.expr)?),
        _ => None,
    }
}

/// The Markdown of all doc comments.
fn doc(attributes: &[Attribute]) -> String {
    /// The stars that line a block comment.
    static MARGIN: LazyLock<Regex> = LazyLock::new(|| regex(r"\n[ \t]*(?:\*(?: |(?m:$)))?"));
    let comments = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    comments.map(|comment| MARGIN.replace_all(&comment, "\n").trim().to_owned() + "\n").collect()
}
