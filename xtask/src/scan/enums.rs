//! Finds each enum that derives `Named`, and works out its variants' names and numbers.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use heck::{ToKebabCase, ToShoutySnakeCase, ToSnakeCase};
use opweave_grammar::keys;
use regex::Regex;
use serde::Serialize;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Fields, Ident, Item, ItemEnum, Lit, Meta, Token, UnOp};

/// An enum that derives `Named`.
#[derive(Serialize)]
pub struct Enum {
    pub ident: String,
    /// Its path inside its crate: `dtype::DataType`.
    pub path: String,
    /// What a message calls it: `data type`.
    pub kind: String,
    pub summary: String,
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
    pub summary: String,
}

/// The named enums under `root`, less the skipped ones.
pub fn find(root: &Path) -> Result<Vec<Enum>> {
    // Parsing every file would take seconds.
    static MENTION: LazyLock<Regex> = LazyLock::new(|| super::regex(r"derive\s*\([^\]]*Named"));
    let mut enums = Vec::new();
    for source in super::sources(root)?.iter().filter(|source| MENTION.is_match(&source.text)) {
        let file = syn::parse_file(&source.text).with_context(|| source.path.clone())?;
        collect(&file.items, &source.module, &mut enums).with_context(|| source.path.clone())?;
    }
    Ok(enums)
}

fn collect(items: &[Item], module: &[String], enums: &mut Vec<Enum>) -> Result<()> {
    for item in items {
        match item {
            Item::Enum(item) if derives_named(&item.attrs) => {
                enums.extend(read(item, module).with_context(|| format!("enum {}", item.ident))?);
            }
            Item::Mod(item) => {
                if let Some((_, items)) = &item.content {
                    collect(items, &[module, &[item.ident.to_string()]].concat(), enums)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn derives_named(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("derive"))
        .flat_map(|list| list.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated))
        .flatten()
        .any(|path| path.segments.last().is_some_and(|segment| segment.ident == "Named"))
}

/// How an enum turns identifiers into names.
struct Style {
    case: fn(&str) -> String,
    prefix: String,
}

fn read(item: &ItemEnum, module: &[String]) -> Result<Option<Enum>> {
    let (mut case, mut prefix, mut skip) = (None, String::new(), false);
    options(&item.attrs, &["case", "strip_prefix", "skip"], |key, input| {
        match key.to_string().as_str() {
            "case" => case = Some(keys::name(key, input)?),
            "strip_prefix" => prefix = keys::name(key, input)?,
            _ => skip = true,
        }
        Ok(())
    })?;
    if skip {
        return Ok(None);
    }
    let case = match case.as_deref() {
        None | Some("kebab-case") => str::to_kebab_case,
        Some("lowercase") => str::to_lowercase,
        Some("snake_case") => str::to_snake_case,
        Some("SCREAMING_SNAKE_CASE") => str::to_shouty_snake_case,
        Some(other) => bail!(
            "unknown case {other:?}; \
             expected kebab-case, lowercase, snake_case or SCREAMING_SNAKE_CASE"
        ),
    };
    let style = Style { case, prefix };

    let mut variants: Vec<Variant> = Vec::new();
    for variant in &item.variants {
        let new = read_variant(variant, &item.ident, &style, variants.last())
            .with_context(|| format!("variant {}", variant.ident))?;
        for old in &variants {
            if let Some(name) = new.spellings.iter().find(|name| old.spellings.contains(name)) {
                bail!("{} and {} are both named {name:?}", old.ident, new.ident);
            }
        }
        variants.push(new);
    }
    ensure!(variants.iter().any(|variant| !variant.is_sentinel), "it has no variant to name");

    let ident = item.ident.to_string();
    Ok(Some(Enum {
        path: [module, std::slice::from_ref(&ident)].concat().join("::"),
        kind: ident.to_kebab_case().replace('-', " "),
        ident,
        summary: summary(&item.attrs),
        variants,
    }))
}

fn read_variant(
    variant: &syn::Variant,
    owner: &Ident,
    style: &Style,
    previous: Option<&Variant>,
) -> Result<Variant> {
    ensure!(matches!(variant.fields, Fields::Unit), "a named variant can have no fields");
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
    Ok(Variant {
        ident: variant.ident.to_string(),
        name,
        spellings,
        number: number.ok_or_else(|| anyhow!("its number must be a literal that fits an i32"))?,
        is_sentinel,
        summary: summary(&variant.attrs),
    })
}

/// Passes each key of each `#[named(..)]` to `value`.
fn options(
    attributes: &[Attribute],
    known: &[&str],
    mut value: impl FnMut(&Ident, ParseStream) -> syn::Result<()>,
) -> syn::Result<()> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("named")).try_for_each(|list| {
        list.parse_args_with(|input: ParseStream| keys::parse(input, known, &mut value))
    })
}

fn integer(value: &Expr) -> Option<i32> {
    match value {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) => literal.base10_parse().ok(),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Some(-integer(&unary.expr)?),
        _ => None,
    }
}

/// The first paragraph of a doc comment, on one line.
fn summary(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let paragraph: Vec<_> = lines.take_while(|line| !line.trim().is_empty()).collect();
    let words: Vec<_> = paragraph.iter().flat_map(|line| line.split_whitespace()).collect();
    // Only rustdoc can follow its links.
    static LINK: LazyLock<Regex> = LazyLock::new(|| super::regex(r"\[(`[^`]*`)\](?:\([^)]*\))?"));
    LINK.replace_all(&words.join(" "), "$1").into_owned()
}
