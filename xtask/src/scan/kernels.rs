//! Finds each `#[kernel]`. What stands in its parentheses is read by the macro's parser.

use std::sync::LazyLock;

use opweave_grammar::Arguments;
use regex::Regex;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Ident, Meta};

use super::tree::Item;
use super::{Condition, Tree, Whose, regex};

/// A kernel as its source declares it.
pub struct Kernel {
    /// `file:line` of the attribute.
    pub place: String,
    /// The function's path from the scanned folder: `math::relu`.
    pub function: String,
    pub op: String,
    pub arguments: Arguments,
    pub condition: Condition,
}

static KERNEL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^#\s*\[\s*(?:[^\s:()\[\]]*\s*::\s*)*(?:r#)?kernel\s*[(\[{\]=]"));
static CONDITIONAL_KERNEL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)^#\s*\[\s*cfg_attr\s*\(.*[,:]\s*kernel\s*\("));
/// The two keys that every kernel has. They give the macro away under any name, from any crate.
static REQUIRED_KEYS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)[\s,(\[{#]domain\s*=.*[\s,#]since\s*=|[\s,(\[{#]since\s*=.*[\s,#]domain\s*=")
});
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:pub\s*(?:\([^)]*\)\s*)?)?(?:(?:const|async|unsafe|extern)\s+)*fn\s+([^\s(<]+)")
});

/// Every kernel of `tree`, or why it cannot be listed, with file and line.
pub fn find(tree: &Tree) -> Vec<Result<Kernel, String>> {
    let mut kernels = Vec::new();
    for item in &tree.items {
        for (span, code) in item.attributes() {
            let place = || item.source.place(span.start);
            let kernel = if KERNEL.is_match(code) || CONDITIONAL_KERNEL.is_match(code) {
                read(item, &item.source.text[span.clone()], tree.whose, place())
            } else if REQUIRED_KEYS.is_match(code) && FUNCTION.is_match(item.body()) {
                Err("the scan knows the macro only by its own name; write `#[kernel(..)]`".into())
            } else {
                continue;
            };
            kernels.push(kernel.map_err(|problem| format!("{}: {problem}", place())));
        }
    }
    kernels
}

fn read(item: &Item, attribute: &str, whose: Whose, place: String) -> Result<Kernel, String> {
    let scope = &item.scope;
    if let Some(doubt) = scope.doubt {
        return Err(doubt.into());
    }
    let arguments = arguments(attribute).map_err(|error| error.to_string())?;
    let name = function_name(item.body())
        .ok_or("`#[kernel]` belongs on a function whose name is written out")?;
    if whose == Whose::Project && scope.is_local {
        return Err("the registry cannot name this kernel; move it out into a module".into());
    }
    if whose == Whose::Project && !scope.condition.is_empty() {
        let condition = &scope.condition;
        return Err(format!(
            "every build has the same kernels, but this one needs `cfg({condition})`; \
             move the condition into its body"
        ));
    }
    Ok(Kernel {
        place,
        function: scope.path_of(&name.to_string()),
        op: arguments.operator(&name),
        arguments,
        condition: scope.condition.clone(),
    })
}

fn arguments(attribute: &str) -> syn::Result<Arguments> {
    let tokens = attribute.parse().map_err(|error: proc_macro2::LexError| {
        syn::Error::new(error.span(), "the brackets or quotes of this `#[kernel]` do not match")
    })?;
    let parser = |input: ParseStream| match Attribute::parse_outer(input)?.pop() {
        Some(Attribute { meta: Meta::List(list), .. }) if !list.path.is_ident("cfg_attr") => {
            syn::parse2(list.tokens)
        }
        _ => Err(syn::Error::new(
            input.span(),
            "expected `#[kernel(domain = \"..\", since = ..)]`, outside any `cfg_attr`",
        )),
    };
    parser.parse2(tokens)
}

fn function_name(code: &str) -> Option<Ident> {
    syn::parse_str(&FUNCTION.captures(code)?[1]).ok()
}
