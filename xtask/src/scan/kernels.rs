//! Finds each `#[kernel]` in a file. What stands in its parentheses is read by the macro's parser.

use std::sync::LazyLock;

use opweave_grammar::Arguments;
use regex::Regex;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Ident, Meta};

use super::{Source, mask, regex};

/// A kernel as its source declares it.
pub struct Kernel {
    /// `file:line` of the attribute.
    pub place: String,
    /// The function's path from the scanned folder: `math::relu`.
    pub function: String,
    pub op: String,
    pub arguments: Arguments,
}

/// The start of an attribute or of an inline module, or a bracket that changes the scope.
static LANDMARK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"#\s*(?:!\s*)?\[|(?-u:\b)mod\s+[^\s{};]+\s*\{|[{};]"));
static KERNEL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^#\s*\[\s*(?:[^\s:()\[\]]*\s*::\s*)*(?:r#)?kernel\s*[(\[{\]=]"));
static CONDITIONAL_KERNEL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)^#\s*\[\s*cfg_attr\s*\(.*[,:]\s*kernel\s*\("));
static TEST_ONLY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^#\s*!?\s*\[\s*cfg\s*\(\s*test\s*\)\s*\]"));
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\s*(?:pub\s*(?:\([^)]*\)\s*)?)?(?:(?:const|async|unsafe|extern)\s+)*fn\s+([^\s(<]+)")
});

/// What a pair of braces encloses.
#[derive(Default)]
struct Scope<'a> {
    module: Option<&'a str>,
    test_only: bool,
}

/// Every kernel of `source` outside `#[cfg(test)]`, or why it cannot be read, with file and line.
pub fn find(source: &Source) -> Vec<Result<Kernel, String>> {
    if !source.text.contains("kernel") {
        return Vec::new();
    }
    let place = |offset| {
        let line = source.text[..offset].matches('\n').count() + 1;
        format!("{}:{line}", source.path)
    };
    let code = match mask::code_only(&source.text) {
        Ok(code) => code,
        Err(start) => {
            return vec![Err(format!("{}: this comment or string never ends", place(start)))];
        }
    };

    let mut kernels = Vec::new();
    let mut scopes = vec![Scope::default()];
    // Both describe the item whose attributes are being passed.
    let (mut test_only, mut marked) = (false, Vec::new());
    let mut position = 0;
    while let Some(landmark) = LANDMARK.find_at(&code, position) {
        position = landmark.end();
        if landmark.as_str().starts_with('#') {
            position = attribute_end(&code, landmark.start());
            let range = landmark.start()..position;
            let attribute = &code[range.clone()];
            if TEST_ONLY.is_match(attribute) {
                match scopes.last_mut() {
                    Some(scope) if attribute.contains('!') => scope.test_only = true,
                    _ => test_only = true,
                }
            } else if KERNEL.is_match(attribute) || CONDITIONAL_KERNEL.is_match(attribute) {
                marked.push(range);
            }
            if position < code.len() {
                continue;
            }
        }

        if !test_only && !scopes.iter().any(|scope| scope.test_only) {
            for range in &marked {
                let place = place(range.start);
                let inline_modules = scopes.iter().filter_map(|scope| scope.module);
                let module = source.module.iter().map(String::as_str).chain(inline_modules);
                let read = read(&source.text[range.clone()], &code[range.end..], module, &place);
                kernels.push(read.map_err(|problem| format!("{place}: {problem}")));
            }
        }
        match landmark.as_str() {
            "}" => drop(scopes.pop()),
            "{" => scopes.push(Scope { module: None, test_only }),
            text => {
                if let Some(name) = text.strip_prefix("mod") {
                    let module = Some(name.trim_end_matches('{').trim());
                    scopes.push(Scope { module, test_only });
                }
            }
        }
        (test_only, marked) = (false, Vec::new());
    }
    // Only a file that is cut short leaves a marked item without a body.
    let unfinished = marked.iter().map(|range| place(range.start));
    kernels.extend(unfinished.map(|place| Err(format!("{place}: {NEEDS_FUNCTION}"))));
    kernels
}

const NEEDS_FUNCTION: &str = "`#[kernel]` belongs on a function whose name is written out";

fn read<'a>(
    attribute: &str,
    code_after: &str,
    module: impl Iterator<Item = &'a str>,
    place: &str,
) -> Result<Kernel, String> {
    let arguments = arguments(attribute).map_err(|error| error.to_string())?;
    let name = function_name(code_after).ok_or(NEEDS_FUNCTION)?;
    let module: String = module.flat_map(|name| [name, "::"]).collect();
    Ok(Kernel {
        place: place.to_owned(),
        function: format!("{module}{name}"),
        op: arguments.operator(&name),
        arguments,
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

/// The name of the function at the start of `code`, past any attributes.
fn function_name(mut code: &str) -> Option<Ident> {
    while code.trim_start().starts_with('#') {
        code = &code[attribute_end(code, 0)..];
    }
    syn::parse_str(&FUNCTION.captures(code)?[1]).ok()
}

/// Just past the `]` that closes the attribute at `start`, or the end of `code` if none does.
fn attribute_end(code: &str, start: usize) -> usize {
    let mut depth = 0;
    for (offset, byte) in code.bytes().enumerate().skip(start) {
        match byte {
            b'[' => depth += 1,
            b']' if depth == 1 => return offset + 1,
            b']' => depth -= 1,
            _ => {}
        }
    }
    code.len()
}
