//! Completes a rendered shader with the features and the items of the library that it declares.
//!
//! A template, a component or an item declares them where it needs them, each time on a line of its own:
//!
//! ```wgsl
//! enable f16;
//! import is_nan, F32_MAX;
//! ```

use std::collections::BTreeSet;
use std::mem::take;

use super::library;

/// A rendered shader, with its declarations set apart.
#[derive(Default)]
pub(super) struct Module<'a> {
    features: BTreeSet<&'a str>,
    /// Like the features, they must come before all else.
    diagnostics: Vec<&'a str>,
    pub imports: BTreeSet<&'a str>,
    lines: Vec<&'a str>,
    /// The names of the library that it has its own items for.
    shadowed: BTreeSet<&'a str>,
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut module = Self::default();
        module.add(text);
        module
    }

    fn add(&mut self, text: &'a str) {
        for line in text.lines().map(str::trim) {
            match line.strip_suffix(';').and_then(|statement| statement.split_once(' ')) {
                Some(("enable", names)) => self.features.extend(names.split(',').map(str::trim)),
                Some(("import", names)) => self.imports.extend(names.split(',').map(str::trim)),
                _ if line.starts_with("diagnostic(") => self.diagnostics.push(line),
                _ => self.lines.push(line),
            }
        }
    }

    /// An author's template need declare nothing: it has `f16` if the device does, and each item
    /// of the library that it names and does not define.
    pub fn offer_everything(&mut self, has_f16: bool) {
        self.features.extend(has_f16.then_some("f16"));
        self.shadowed.extend(self.lines.iter().copied().filter_map(library::name_defined_by));
        self.imports.extend(self.lines.iter().copied().flat_map(library::names_used_by));
    }

    /// The whole WGSL, in which features must come first.
    pub fn link(mut self) -> Result<String, String> {
        for item in library::resolve(take(&mut self.imports), take(&mut self.shadowed))? {
            self.add(item);
        }
        let features: String =
            self.features.iter().map(|name| format!("enable {name};\n")).collect();
        Ok(features + &indent(self.diagnostics.into_iter().chain(self.lines)))
    }
}

/// Indents by brackets, and leaves an empty line only between top-level items.
fn indent<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let (mut text, mut depth) = (String::new(), 0_usize);
    for line in lines.map(str::trim).filter(|line| !line.is_empty()) {
        let code = line.split("//").next().unwrap_or_default();
        let closes_first = code.starts_with(['}', ')']);
        text.extend(std::iter::repeat_n("    ", depth.saturating_sub(closes_first.into())));
        depth += code.matches(['{', '(']).count();
        depth = depth.saturating_sub(code.matches(['}', ')']).count());
        text.push_str(line);
        text.push_str(if depth == 0 && code.ends_with('}') { "\n\n" } else { "\n" });
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The features and the names of the items in the linked text.
    fn outline(text: &str, is_authors: bool) -> Result<String, String> {
        let mut module = Module::parse(text);
        if is_authors {
            module.offer_everything(false);
        }
        let wgsl = module.link()?;
        let name = |line| str::strip_prefix(line, "enable ").or(library::name_defined_by(line));
        Ok(wgsl.lines().filter_map(name).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_shader_gets_what_it_declares_once_and_an_authors_what_it_names() {
        let cases = [
            ("fn main() { is_nan(vec4<f16>()); }", false, "main"),
            ("fn main() {\n enable f16;\n}\nenable f16;", false, "f16; main"),
            ("import is_nan;\nfn main() {}\nimport is_nan;", false, "main is_nan"),
            ("import less_u64, is_nan;", false, "less_u64 is_nan"),
            ("import bits_f64;", false, "wgpu_f64; bits_f64"),
            ("import min_u64;", false, "min_u64 less_u64"),
            ("fn main() { min_u64(); }", true, "main min_u64 less_u64"),
            ("fn main() {} // min_u64", true, "main"),
            ("fn main() { min_u64(); }\nfn less_u64() {}", true, "main less_u64 min_u64"),
        ];
        for (text, is_authors, expected) in cases {
            assert_eq!(outline(text, is_authors).as_deref(), Ok(expected), "of {text:?}");
        }
        assert_eq!(outline("import is_nun;", false), Err("the library has no is_nun".into()));
    }
}
