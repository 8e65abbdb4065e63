//! What a crate's modules may refer to.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use crate::modules::{self, Module, Route};

/// The layer whose `impl` blocks complete the enums of all others.
const GENERATED: &str = "generated";

/// One line for each breach of the order of `layers` in the crate whose source is in `folder`.
pub fn faults(folder: &Path, layers: &[&str]) -> Vec<String> {
    let checked = Crate { modules: modules::read(folder), layers };
    let mut faults = checked.strays();
    for (here, module) in checked.layered() {
        faults.extend(module.references.iter().filter_map(|(route, place)| {
            Some(format!("{place}: {}", checked.objection(here, route)?))
        }));
        let foreign = module.impls.iter().filter(|(name, _)| !checked.may_extend(&here[0], name));
        faults.extend(
            foreign.map(|(name, place)| format!("{place}: {name} belongs to another layer")),
        );
    }
    // Circles between layers break their order, which has been told.
    faults.extend(checked.circles(1));
    faults
}

/// One line for each circle among the modules of a crate that has no layers.
pub fn circles(folder: &Path) -> Vec<String> {
    Crate { modules: modules::read(folder), layers: &[] }.circles(0)
}

struct Crate<'a> {
    modules: BTreeMap<Route, Module>,
    layers: &'a [&'a str],
}

/// For each module, the siblings that it or its children use, with one place where they do.
type Uses<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], &'a str>>;

impl Crate<'_> {
    fn rank(&self, route: &[String]) -> Option<usize> {
        self.layers.iter().position(|&layer| route.first().is_some_and(|top| top == layer))
    }

    fn layered(&self) -> impl Iterator<Item = (&Route, &Module)> {
        self.modules.iter().filter(|(route, _)| self.rank(route).is_some())
    }

    /// Code outside the layers, where only exports may be, and layers that are not there.
    fn strays(&self) -> Vec<String> {
        let outside = self.modules.iter().filter(|(route, _)| self.rank(route).is_none());
        let strays = outside.filter_map(|(route, module)| {
            let name = module.items.first().or(module.impls.first().map(|(name, _)| name))?;
            Some(format!(
                "{} is in no layer",
                [&route[..], std::slice::from_ref(name)].concat().join("::")
            ))
        });
        let missing =
            self.layers.iter().filter(|&&it| !self.modules.contains_key(&vec![it.into()]));
        strays.chain(missing.map(|layer| format!("the layer {layer} does not exist"))).collect()
    }

    fn objection(&self, here: &Route, route: &Route) -> Option<String> {
        let path = route.join("::");
        match self.rank(route) {
            None => Some(format!("crate::{path} goes through lib.rs")),
            rank if rank > self.rank(here) => Some(format!("{} may not use {path}", here[0])),
            Some(_) => None,
        }
    }

    fn may_extend(&self, layer: &str, name: &str) -> bool {
        let mut own = self.layered().filter(|(route, _)| route[0] == layer);
        layer == GENERATED || own.any(|(_, module)| module.items.iter().any(|item| item == name))
    }

    /// The module in which the item at `route` is defined, past any re-exports.
    fn home<'a>(&'a self, mut route: &'a [String]) -> &'a [String] {
        let mut seen = BTreeSet::new();
        loop {
            let is_module = |&depth: &usize| self.modules.contains_key(&route[..depth]);
            let (module, rest) = route.split_at((0..=route.len()).rfind(is_module).unwrap_or(0));
            match rest.first().and_then(|name| self.modules.get(module)?.names.get(name)) {
                Some(source) if seen.insert(source) => route = source,
                _ => return module,
            }
        }
    }

    /// Those among siblings that lie at least `depth` modules below the root.
    fn circles(&self, depth: usize) -> Vec<String> {
        let mut uses = Uses::new();
        for (here, module) in &self.modules {
            for (route, place) in &module.references {
                let there = self.home(route);
                let shared = here.iter().zip(there).take_while(|(a, b)| a == b).count();
                if shared >= depth && shared < here.len().min(there.len()) {
                    let used = uses.entry(&here[..=shared]).or_default();
                    used.entry(&there[..=shared]).or_insert(place);
                }
            }
        }
        uses.keys().filter_map(|start| circle_from(start, &uses)).collect()
    }
}

/// The shortest circle in which `start` is the least module, so that each is told once.
fn circle_from(start: &[String], uses: &Uses) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut ways = VecDeque::from([(start, format!("a circle: {}", start.join("::")))]);
    while let Some((module, way)) = ways.pop_front() {
        for (&next, place) in uses.get(module).into_iter().flatten() {
            let way = format!("{way} uses {} ({place})", next.join("::"));
            if next == start {
                return Some(way);
            }
            if next > start && seen.insert(next) {
                ways.push_back((next, way));
            }
        }
    }
    None
}
