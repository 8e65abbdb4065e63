//! Resolves `use` lines, to find what a crate's users can name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use syn::{ItemUse, UseTree};

use super::tree::Item;
use super::{Tree, regex};

/// A path that starts with the name of a crate.
type Path = Vec<String>;

/// A name that a module declares or imports.
struct Binding {
    /// None for `use target::*`.
    name: Option<String>,
    /// The path of a `use` as it is written. None for what the module itself declares.
    target: Option<Vec<String>>,
    visibility: Visibility,
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Private,
    /// `pub(crate)` and its kin, or `#[doc(hidden)]`.
    Internal,
    Public,
}

/// The modules and types that users reach from the root of the first of `crates`.
///
/// Each is given by the path of its definition, as in `opweave::gpu::Device`, with its public name.
pub fn find(crates: &[(&str, &Tree)]) -> BTreeMap<String, String> {
    let mut modules = Modules::default();
    for (name, tree) in crates {
        for item in tree.items.iter().filter(|it| !it.scope.is_local && it.scope.doubt.is_none()) {
            let module = item.scope.module.iter().map(|module| unraw(module));
            let module: Path = [name.to_string()].into_iter().chain(module).collect();
            for depth in 1..module.len() {
                modules.0.entry(module[..depth].to_vec()).or_default();
            }
            modules.0.entry(module).or_default().extend(bindings(item));
        }
    }

    let mut exports = BTreeMap::new();
    let mut unvisited: Vec<Path> = crates.iter().take(1).map(|it| vec![it.0.into()]).collect();
    while let Some(module) = unvisited.pop() {
        for (name, definition) in modules.public_names(&module, &mut BTreeSet::new()) {
            exports.entry(definition.join("::")).or_insert_with(|| {
                unvisited.push(definition);
                name
            });
        }
    }
    exports
}

#[derive(Default)]
struct Modules(BTreeMap<Path, Vec<Binding>>);

/// The look-ups that are under way. Imports may lead in a circle.
type Pending = BTreeSet<(Path, String)>;

impl Modules {
    fn bindings(&self, module: &[String]) -> impl Iterator<Item = &Binding> {
        self.0.get(module).into_iter().flatten()
    }

    /// The public names of `module`, each with its definition.
    fn public_names(&self, module: &[String], seen: &mut BTreeSet<Path>) -> Vec<(String, Path)> {
        let mut names = Vec::new();
        if !seen.insert(module.to_vec()) {
            return names;
        }
        let is_shadowed = |name: &String| self.bindings(module).any(|it| it.binds(name));
        for binding in self.bindings(module).filter(|it| it.visibility == Visibility::Public) {
            let Some(definition) = self.follow(module, binding, &mut Pending::new()) else {
                continue;
            };
            match &binding.name {
                Some(name) => names.push((name.clone(), definition)),
                None => {
                    let imported = self.public_names(&definition, seen).into_iter();
                    names.extend(imported.filter(|(name, _)| !is_shadowed(name)));
                }
            }
        }
        names
    }

    /// The definition that a binding of `module` stands for, if it lies in the scanned crates.
    fn follow(&self, module: &[String], binding: &Binding, pending: &mut Pending) -> Option<Path> {
        let Some(target) = &binding.target else {
            return Some([module, binding.name.as_slice()].concat());
        };
        let mut path = module.to_vec();
        for (index, segment) in target.iter().enumerate() {
            match segment.as_str() {
                "crate" => path.truncate(1),
                "super" => drop(path.pop()),
                "self" => {}
                name => {
                    let a_crate = || (index == 0).then(|| vec![name.to_owned()]);
                    path = self.look_up(&path, name, module, pending).or_else(a_crate)?;
                }
            }
        }
        Some(path)
    }

    /// What `module::name` means to the code of the module `asker`.
    fn look_up(
        &self,
        module: &[String],
        name: &str,
        asker: &[String],
        pending: &mut Pending,
    ) -> Option<Path> {
        // A module that generated code declares has no binding here.
        let child = [module, &[name.to_owned()]].concat();
        if self.0.contains_key(&child) && !self.bindings(module).any(|it| it.binds(name)) {
            return Some(child);
        }
        let question = (module.to_vec(), name.to_owned());
        if !pending.insert(question.clone()) {
            return None;
        }
        let is_inside = asker.starts_with(module);
        let mut visible =
            self.bindings(module).filter(|it| is_inside || it.visibility != Visibility::Private);
        let found = if self.bindings(module).any(|binding| binding.binds(name)) {
            visible.filter(|it| it.binds(name)).find_map(|it| self.follow(module, it, pending))
        } else {
            visible.find_map(|glob| {
                let from = glob.name.is_none().then(|| self.follow(module, glob, pending))??;
                self.look_up(&from, name, module, pending)
            })
        };
        pending.remove(&question);
        found
    }
}

impl Binding {
    fn binds(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }
}

fn bindings(item: &Item) -> Vec<Binding> {
    static USE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(?:pub\s*(?:\([^)]*\)\s*)?)?use[\s:{]"));
    let mut bindings = Vec::new();
    if let Some(declared) = item.outline.declaration(&item.source.code) {
        let name = Some(unraw(declared.name));
        bindings.push(Binding { name, target: None, visibility: visibility(item) });
    } else if USE.is_match(item.body())
        && let Ok(import) = syn::parse_str::<ItemUse>(item.body())
    {
        imports(&import.tree, &[], visibility(item), &mut bindings);
    }
    bindings
}

fn imports(tree: &UseTree, prefix: &[String], visibility: Visibility, all: &mut Vec<Binding>) {
    let path_to = |ident: &syn::Ident| [prefix, &[unraw(&ident.to_string())]].concat();
    let (name, target) = match tree {
        UseTree::Path(path) => return imports(&path.tree, &path_to(&path.ident), visibility, all),
        UseTree::Group(group) => {
            return group.items.iter().for_each(|tree| imports(tree, prefix, visibility, all));
        }
        UseTree::Name(it) if it.ident == "self" => (prefix.last().cloned(), prefix.to_vec()),
        UseTree::Name(it) => (Some(unraw(&it.ident.to_string())), path_to(&it.ident)),
        UseTree::Rename(it) if it.rename == "_" => return,
        UseTree::Rename(it) => (Some(unraw(&it.rename.to_string())), path_to(&it.ident)),
        UseTree::Glob(_) => (None, prefix.to_vec()),
    };
    all.push(Binding { name, target: Some(target), visibility });
}

fn visibility(item: &Item) -> Visibility {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| regex(r"^#\s*\[\s*doc\s*\(\s*hidden\s*\)"));
    match item.body().strip_prefix("pub") {
        None => Visibility::Private,
        Some(rest) if rest.trim_start().starts_with('(') => Visibility::Internal,
        Some(_) if item.attributes().any(|(_, code)| HIDDEN.is_match(code)) => Visibility::Internal,
        Some(_) => Visibility::Public,
    }
}

fn unraw(name: &str) -> String {
    name.trim_start_matches("r#").to_owned()
}
