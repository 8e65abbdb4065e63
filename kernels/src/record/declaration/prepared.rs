//! Attributes that are checked and digested at load, because they hold a whole model.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use super::attribute::{Attribute, Digest, FromAttribute, convert};
use crate::types::{Result, error};

/// What a built-in kernel makes of all of a node's attributes.
pub trait Prepare: Any + Send + Sync + Sized {
    /// The names that the node may have.
    const ATTRIBUTES: &'static [&'static str];

    /// An error refuses the model.
    fn prepare(attributes: NodeAttributes<'_>) -> Result<Self>;
}

/// A kernel's only `#[attr]` parameter. All calls in a session see the same `T`, so the weights
/// within are uploaded once.
pub struct Prepared<'a, T>(&'a T);

impl<T> Deref for Prepared<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<'a, T: Prepare> FromAttribute<'a> for Prepared<'a, T> {
    fn from_attribute(attribute: &'a Attribute) -> Result<Self> {
        let prepared = match attribute {
            Attribute::Prepared(digest) => digest.0.downcast_ref(),
            _ => None,
        };
        prepared.map(Self).ok_or_else(|| error!("the attributes have not been prepared"))
    }
}

/// The one attribute that takes the place of the node's own.
pub fn prepare<T: Prepare>(attributes: &[(String, Attribute)]) -> Result<Attribute> {
    Ok(Attribute::Prepared(Digest(Arc::new(T::prepare(NodeAttributes(attributes))?))))
}

/// A node's attributes by name.
#[derive(Clone, Copy)]
pub struct NodeAttributes<'a>(&'a [(String, Attribute)]);

impl<'a> NodeAttributes<'a> {
    pub(crate) fn get<T: FromAttribute<'a>>(self, name: &str) -> Result<Option<T>> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.map_or(Ok(None), |(_, attribute)| convert(attribute, name))
    }

    /// A list that is absent is empty.
    pub(crate) fn list<T>(self, name: &str) -> Result<&'a [T]>
    where
        &'a [T]: FromAttribute<'a>,
    {
        self.get(name).map(Option::unwrap_or_default)
    }
}
