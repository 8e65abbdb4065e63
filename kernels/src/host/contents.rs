//! The bytes of host data, which may be computed only when they are first read.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;

/// What deferred bytes are computed from. Only the layer that defers them knows its type.
pub(super) type Recipe = Arc<dyn Any + Send + Sync>;

type Pending = LazyLock<Bytes, Box<dyn FnOnce() -> Bytes + Send>>;

#[derive(Clone)]
pub(super) enum Contents {
    Stored(Bytes),
    Deferred(Recipe, Arc<Pending>),
}

impl Contents {
    pub fn deferred(recipe: Recipe, compute: impl FnOnce() -> Bytes + Send + 'static) -> Self {
        Self::Deferred(recipe, Arc::new(LazyLock::new(Box::new(compute))))
    }

    pub fn recipe<R: Any>(&self) -> Option<&R> {
        match self {
            Self::Stored(_) => None,
            Self::Deferred(recipe, _) => recipe.downcast_ref(),
        }
    }

    pub fn into_bytes(self) -> Bytes {
        match self {
            Self::Stored(bytes) => bytes,
            Self::Deferred(_, bytes) => Bytes::clone(&bytes),
        }
    }
}

impl Deref for Contents {
    type Target = Bytes;

    fn deref(&self) -> &Bytes {
        match self {
            Self::Stored(bytes) => bytes,
            Self::Deferred(_, bytes) => bytes,
        }
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(bytes) => bytes.fmt(f),
            Self::Deferred(..) => f.write_str("deferred"),
        }
    }
}
