//! Sizes that are known by name, if not by value.

use std::rc::Rc;

use crate::graph::ValueId;

/// The size of an axis, or an element of a shape. Equal sizes are equal in every run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::rewrite) enum Size {
    Fixed(i64),
    /// What these unknowns broadcast to. They are sorted, and none is negative.
    Varying(Rc<[(usize, usize)]>),
}

impl Size {
    /// Keeps a long chain of broadcasts from taking quadratic time.
    const MAX_UNKNOWNS: usize = 16;

    /// The unknown that first appears at `place` of `value`.
    pub fn unknown(value: ValueId, place: usize) -> Self {
        Self::Varying([(value.index(), place)].into())
    }

    pub fn fixed(&self) -> Option<i64> {
        match self {
            Self::Fixed(size) => Some(*size),
            Self::Varying(_) => None,
        }
    }

    pub fn is_negative(&self) -> bool {
        self.fixed().is_some_and(i64::is_negative)
    }

    /// What the two broadcast to, in any run in which they do.
    pub fn broadcast(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Fixed(1), size) | (size, Self::Fixed(1)) => Some(size.clone()),
            _ if self == other => Some(self.clone()),
            (Self::Fixed(_), Self::Fixed(_)) => None,
            (Self::Fixed(size), _) | (_, Self::Fixed(size)) => Some(Self::Fixed(*size)),
            (Self::Varying(own), Self::Varying(others)) => {
                let mut all = [&own[..], others].concat();
                all.sort_unstable();
                all.dedup();
                (all.len() <= Self::MAX_UNKNOWNS).then(|| Self::Varying(all.into()))
            }
        }
    }

    /// Whether this is 0 in every run in which `other` is.
    pub fn vanishes_with(&self, other: &Self) -> bool {
        let (Self::Varying(own), Self::Varying(others)) = (self, other) else { return false };
        others.iter().all(|unknown| own.contains(unknown))
    }
}

/// The place of an axis or an element among `count`, where a negative one counts from the end.
pub(in crate::rewrite) fn place(index: i64, count: usize) -> Option<usize> {
    let index = if index < 0 { index + count as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < count)
}

/// The places among `count` that a slice with a positive step takes.
pub(in crate::rewrite) fn span(start: i64, end: i64, count: i64) -> std::ops::Range<i64> {
    let [start, end] = [start, end].map(|at| if at < 0 { at + count } else { at }.clamp(0, count));
    start..end.max(start)
}
