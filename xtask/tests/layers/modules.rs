//! Reads what each module of a crate defines and refers to.
//!
//! It works on tokens, so that it sees into macros and skips comments and strings.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use walkdir::WalkDir;

/// A path from the root of the crate.
pub type Route = Vec<String>;

/// The name by which a crate here can refer to its own root: `extern crate self as opweave`.
const OWN_NAME: &str = "opweave";

#[derive(Default)]
pub struct Module {
    /// Each path into the crate, in a `use` or inline, with its place as `file:line`.
    pub references: Vec<(Route, String)>,
    /// What its `use` items bring in, by name.
    pub names: BTreeMap<String, Route>,
    /// The functions, types and constants that it defines.
    pub items: Vec<String>,
    /// The types that it has inherent `impl` blocks for, each with its place.
    pub impls: Vec<(String, String)>,
}

pub fn read(folder: &Path) -> BTreeMap<Route, Module> {
    let mut modules = BTreeMap::new();
    for entry in WalkDir::new(folder) {
        let path = entry.unwrap().into_path();
        if path.extension() != Some("rs".as_ref()) {
            continue;
        }
        let file = path.strip_prefix(folder).unwrap();
        let stem = file.with_extension("");
        let mut route: Route = stem.iter().map(|name| name.to_string_lossy().into()).collect();
        if route == ["lib"] || route == ["main"] || route.ends_with(&["mod".into()]) {
            route.pop();
        }
        let file = file.to_string_lossy().replace('\\', "/");
        let tokens = fs::read_to_string(&path).unwrap().parse().unwrap();
        Reader { modules: &mut modules, file: &file }.scan(tokens, &route);
    }
    modules
}

struct Reader<'a> {
    modules: &'a mut BTreeMap<Route, Module>,
    file: &'a str,
}

impl Reader<'_> {
    fn scan(&mut self, stream: TokenStream, here: &Route) {
        self.module(here);
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut next = 0;
        while let Some(token) = tokens.get(next) {
            let (before, rest) = tokens.split_at(next);
            let previous = before.last().map(text).unwrap_or_default();
            let place = format!("{}:{}", self.file, token.span().start().line);
            next += 1;
            match (text(token).as_str(), &rest[1..]) {
                ("mod", [name, TokenTree::Group(body), ..]) => {
                    self.scan(body.stream(), &[&here[..], &[text(name)]].concat());
                    next += 2;
                }
                ("use", tree @ [first, ..]) if text(first) != "<" => {
                    self.refer(tree, here, &place, true);
                    next += tree.iter().take_while(|token| text(token) != ";").count();
                }
                // `$crate` is resolved where its macro is used, which may be another crate.
                ("crate" | "super" | OWN_NAME, after)
                    if is_separator(after) && previous != "$" && !continues_path(before) =>
                {
                    self.refer(rest, here, &place, false);
                }
                ("impl", header) if ["", ";", "{}", "[]"].contains(&&*previous) => {
                    self.module(here).impls.extend(inherent_type(header).map(|name| (name, place)));
                }
                ("fn" | "struct" | "enum" | "trait" | "type" | "const" | "static", [name, ..]) => {
                    self.module(here).items.push(text(name));
                }
                _ => {
                    if let TokenTree::Group(group) = token {
                        self.scan(group.stream(), here);
                    }
                }
            }
        }
    }

    /// Notes the path or the tree of paths that `tokens` start with.
    fn refer(&mut self, tokens: &[TokenTree], here: &Route, place: &str, binds: bool) {
        for (path, name) in leaves(tokens, Vec::new()) {
            let Some(route) = absolute(&path, here) else { continue };
            let module = self.module(here);
            if binds {
                module.names.insert(name, route.clone());
            }
            module.references.push((route, place.into()));
        }
    }

    fn module(&mut self, route: &Route) -> &mut Module {
        self.modules.entry(route.clone()).or_default()
    }
}

/// A group is spelled by its brackets alone.
fn text(token: &TokenTree) -> String {
    match token {
        TokenTree::Group(group) => match group.delimiter() {
            Delimiter::Brace => "{}".into(),
            Delimiter::Bracket => "[]".into(),
            _ => "()".into(),
        },
        _ => token.to_string().trim_start_matches("r#").into(),
    }
}

fn is_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [a, b, ..] if text(a) == ":" && text(b) == ":")
}

/// Whether the tokens end with `super::`.
fn continues_path(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [.., last, _, _] if text(last) == "super" && is_separator(&tokens[tokens.len() - 2..]))
}

/// Each path of a `use` tree, with the name that it is bound to.
fn leaves(mut tokens: &[TokenTree], mut path: Vec<String>) -> Vec<(Vec<String>, String)> {
    if is_separator(tokens) {
        tokens = &tokens[2..];
    }
    match tokens {
        [TokenTree::Group(list), ..] => branches(list, &path),
        [segment, rest @ ..] => {
            if text(segment) != "self" || path.is_empty() {
                path.push(text(segment));
            }
            match rest {
                _ if is_separator(rest) => leaves(rest, path),
                [word, name, ..] if text(word) == "as" => vec![(path, text(name))],
                _ => vec![(path.clone(), path[path.len() - 1].clone())],
            }
        }
        [] => Vec::new(),
    }
}

fn branches(list: &Group, path: &[String]) -> Vec<(Vec<String>, String)> {
    let tokens: Vec<_> = list.stream().into_iter().collect();
    tokens.split(|token| text(token) == ",").flat_map(|tree| leaves(tree, path.to_vec())).collect()
}

/// The route that `path` means in the module `here`. Another crate looks like a child of that.
fn absolute(path: &[String], here: &Route) -> Option<Route> {
    let steps_up = path.iter().take_while(|&segment| segment == "super").count();
    Some(match path {
        // Generated code is the same in every crate, and so has to go through the root.
        [first, second, ..] if first == OWN_NAME && second == "__private" => return None,
        [first, rest @ ..] if first == "crate" || first == OWN_NAME => rest.to_vec(),
        [first, rest @ ..] if first == "self" => [here, rest].concat(),
        _ => [&here[..here.len().checked_sub(steps_up)?], &path[steps_up..]].concat(),
    })
}

/// The name of the type in what follows `impl`, unless a trait is implemented.
fn inherent_type(tokens: &[TokenTree]) -> Option<String> {
    // Without a body, it is a type in a tuple.
    tokens.iter().find(|token| text(token) == "{}")?;
    let words = tokens.iter().map(text).take_while(|word| word != "{}" && word != "where");
    let (mut depth, mut name) = (0, None);
    for word in words {
        match &*word {
            "<" => depth += 1,
            ">" => depth -= 1,
            "for" if depth <= 0 => return None,
            _ if depth <= 0 => name = Some(word),
            _ => {}
        }
    }
    name
}
