//! Bounds the time and memory that a model can make the host spend.
//!
//! A broadcast costs a model a few bytes however large it is, so the size of a file bounds nothing.

use crate::types::{Error, Limit, Result};

/// How many elements the host may compute, copy or read.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    total: usize,
    left: usize,
}

impl Allowance {
    /// An allowance of so many elements.
    pub const fn new(elements: usize) -> Self {
        Self { total: elements, left: elements }
    }

    /// For work that the size of existing data bounds.
    pub(crate) const fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// Takes `elements` from it, before they are worked on.
    pub fn spend(&mut self, elements: usize) -> Result<()> {
        let Self { total, left } = *self;
        if total == usize::MAX {
            self.left = left.saturating_sub(elements);
            return Ok(());
        }
        if elements > left {
            let needed = elements.saturating_add(total - left);
            let message = format!(
                "too large for the host: {needed} elements exceed the limit host_elements of {total}"
            );
            return Err(Error::exceeding(Limit::HostElements, message));
        }
        self.left -= elements;
        Ok(())
    }

    /// How many elements have been taken.
    pub const fn spent(&self) -> usize {
        self.total - self.left
    }

    /// A string costs as much as the numbers that would fill its memory.
    pub(super) fn spend_on_text(&mut self, text: &str) -> Result<()> {
        self.spend(text.len() / size_of::<u64>())
    }
}
