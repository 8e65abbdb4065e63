//! A list whose items can be written again under their old numbers.

use std::ops::Deref;

/// Dereferences to the items before the next one to be written.
pub(crate) struct Rewindable<T> {
    items: Vec<T>,
    next: usize,
}

impl<T> Rewindable<T> {
    /// Writes the next item, and gives its number.
    pub fn push(&mut self, item: T) -> usize {
        match self.items.get_mut(self.next) {
            Some(old) => *old = item,
            None => self.items.push(item),
        }
        self.next += 1;
        self.next - 1
    }

    /// Goes back to an item, or forward again over those that were written before.
    pub fn seek(&mut self, next: usize) {
        self.next = next.min(self.items.len());
    }

    /// Also those from the next one on.
    pub fn all(&self) -> &[T] {
        &self.items
    }

    pub fn all_mut(&mut self) -> &mut [T] {
        &mut self.items
    }

    pub fn into_all(self) -> Vec<T> {
        self.items
    }
}

impl<T> From<Vec<T>> for Rewindable<T> {
    fn from(items: Vec<T>) -> Self {
        Self { next: items.len(), items }
    }
}

impl<T> Deref for Rewindable<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.next]
    }
}
