//! What an item's surroundings and attributes mean for whether it is built, and under what path.

use std::sync::LazyLock;

use regex::Regex;

use super::condition::{Condition, Predicate};
use super::outline::Span;
use super::regex;
use super::source::Source;

/// Where an item stands.
#[derive(Clone, Default)]
pub struct Scope {
    /// The modules that lead to it from the scanned folder, as code spells them.
    pub module: Vec<String>,
    pub condition: Condition,
    /// Whether it is inside a function or an `impl`, where no path leads.
    pub is_local: bool,
    /// Why the compiler may not build it as it is written.
    pub doubt: Option<&'static str>,
}

impl Scope {
    /// Whether any build but that of the tests can have it.
    pub fn is_built(&self) -> bool {
        self.condition.holds() != Some(false)
    }

    /// The path of the item `name` from the scanned folder.
    pub fn path_of(&self, name: &str) -> String {
        self.module.iter().flat_map(|module| [module, "::"]).chain([name]).collect()
    }

    pub fn inside(&self, module: &str) -> Self {
        Self { module: [&self.module[..], &[module.to_owned()]].concat(), ..self.clone() }
    }

    /// This scope, narrowed by each `#[cfg]` or `#[test]` among `attributes`.
    pub fn under(&self, source: &Source, attributes: &[Span]) -> Self {
        static CFG: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?s)^#[\s!]*\[\s*(?:cfg\s*\((.*)\)|(test))\s*\]$"));
        static INDIRECT: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?s)^#[\s!]*\[\s*cfg_attr\s*\(.*,\s*(?:cfg\s*\(|path\s*=)"));

        let mut scope = self.clone();
        for attribute in attributes {
            let (code, text) = (&source.code[attribute.clone()], &source.text[attribute.clone()]);
            if let Some(found) = CFG.captures(code).and_then(|cfg| cfg.get(1).or(cfg.get(2))) {
                match syn::parse_str::<Predicate>(&text[found.range()]) {
                    Ok(predicate) => scope.condition.add(predicate),
                    Err(_) => scope.doubt = Some("the scan cannot read a `cfg` that applies here"),
                }
            } else if INDIRECT.is_match(code) {
                scope.doubt = Some("the scan follows no `cfg` or `path` within a `cfg_attr`");
            }
        }
        scope
    }
}
