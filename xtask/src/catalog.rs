//! All kernels under a folder, each with the versions that it serves.

use std::fmt;

use anyhow::Result;
use opweave_grammar::types::Types;

use crate::scan::kernels::Kernel;
use crate::scan::{self, Condition, Tree, Whose};

/// An inclusive range of opset versions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Versions {
    first: u32,
    /// [`Self::OPEN`] if there is no last.
    last: u32,
}

impl Versions {
    const OPEN: u32 = u32::MAX;

    fn shared_with(self, other: Self) -> Option<Self> {
        let (first, last) = (self.first.max(other.first), self.last.min(other.last));
        (first <= last).then_some(Self { first, last })
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self { first, last: Self::OPEN } => write!(f, "{first}+"),
            Self { first, last } if first == last => write!(f, "{first}"),
            Self { first, last } => write!(f, "{first}-{last}"),
        }
    }
}

/// One kernel of the catalog.
pub struct Entry {
    pub op: String,
    pub domain: String,
    pub versions: Versions,
    pub types: Types,
    pub note: String,
    /// The function's path from the scanned folder.
    pub function: String,
    pub condition: Condition,
    place: String,
}

/// Kernels of which no two overlap, sorted by operator, domain and versions.
pub struct Catalog {
    pub whose: Whose,
    pub entries: Vec<Entry>,
}

impl Catalog {
    /// The error names each problem's file and line.
    pub fn of(tree: &Tree) -> Result<Self> {
        let (mut kernels, mut problems) = (Vec::new(), tree.problems.clone());
        for found in scan::kernels::find(tree) {
            match found {
                Ok(kernel) => kernels.push(kernel),
                Err(problem) => problems.push(problem),
            }
        }

        problems.extend(kernels.iter().filter_map(|kernel| unsteady_end(kernel, &kernels)));
        let mut entries: Vec<_> = kernels.iter().map(|kernel| entry(kernel, &kernels)).collect();
        entries.sort_by_cached_key(|entry| {
            let Entry { op, domain, versions, function, .. } = entry;
            (op.clone(), domain.clone(), *versions, function.clone())
        });
        for operator in entries.chunk_by(|a, b| a.op == b.op && a.domain == b.domain) {
            for (index, later) in operator.iter().enumerate() {
                problems.extend(operator[..index].iter().flat_map(|first| overlap(first, later)));
            }
        }
        scan::report(&problems)?;
        Ok(Self { whose: tree.whose, entries })
    }
}

/// The kernels whose `since` ends the range of `kernel`.
fn successors<'a>(kernel: &Kernel, all: &'a [Kernel]) -> Vec<&'a Kernel> {
    let Kernel { op, arguments, .. } = kernel;
    let later = all
        .iter()
        .filter(|other| other.op == *op && other.arguments.domain == arguments.domain)
        .filter(|other| arguments.until.is_none() && other.arguments.since > arguments.since);
    let next = later.clone().map(|other| other.arguments.since).min();
    later.filter(|other| Some(other.arguments.since) == next).collect()
}

/// The message for a kernel whose range is ended by one that only some of its builds have.
fn unsteady_end(kernel: &Kernel, all: &[Kernel]) -> Option<String> {
    let successors = successors(kernel, all);
    let Kernel { place, condition, .. } = successors.first()?;
    let is_steady = successors.iter().any(|next| kernel.condition.implies(&next.condition));
    (!is_steady).then(|| {
        let own = &kernel.place;
        format!("{own}: its range ends at {place} only with `cfg({condition})`; give it an `until`")
    })
}

fn entry(kernel: &Kernel, all: &[Kernel]) -> Entry {
    let Kernel { place, function, op, arguments, condition } = kernel;
    let before_next = successors(kernel, all).first().map(|next| next.arguments.since - 1);
    let last = arguments.until.or(before_next).unwrap_or(Versions::OPEN);
    Entry {
        op: op.clone(),
        domain: arguments.domain.clone(),
        versions: Versions { first: arguments.since, last },
        types: arguments.types.clone(),
        note: arguments.note.clone(),
        function: function.clone(),
        condition: condition.clone(),
        place: place.clone(),
    }
}

/// The message for two kernels of one operator that could both serve some node.
fn overlap(first: &Entry, second: &Entry) -> Option<String> {
    let versions = first.versions.shared_with(second.versions)?;
    let names = |entry: &Entry| entry.types.elements().map(|(name, _)| name).collect::<Vec<_>>();
    let types = match (&names(first)[..], &names(second)[..]) {
        ([], []) => vec!["any type"],
        ([], listed) | (listed, []) => listed.to_vec(),
        (left, right) => left.iter().copied().filter(|name| right.contains(name)).collect(),
    };
    (!types.is_empty()).then(|| {
        let Entry { domain, op, place, .. } = second;
        let types = types.join(", ");
        format!("{place}: {domain} {op} overlaps {} in opset {versions} for {types}", first.place)
    })
}
