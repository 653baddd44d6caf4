//! Content that no check reads, which a caller wants all the same and need not hold in memory.

use std::borrow::Cow;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::error::Result;

/// A text up to this long costs about as much as a handle on it.
const SHORT: usize = 128;

/// Somewhere for texts to wait. Once it has failed, what it gives back means nothing, so whoever
/// loads a [`Stored`] asks [`super::Trail::check_store`] before relying on the result.
pub trait TextStore: Debug + Send + Sync + RefUnwindSafe {
    /// Gives where the text starts.
    fn put(&self, text: &str) -> u64;

    fn get(&self, start: u64, length: usize) -> String;

    /// The first failure, if there was one.
    fn check(&self) -> Result<()>;
}

/// A text, in memory or in a [`TextStore`]. Cloning it is cheap.
#[derive(Debug, Clone)]
pub enum Stored {
    InMemory(Arc<str>),
    InStore { store: Arc<dyn TextStore>, start: u64, length: usize },
}

impl Stored {
    pub(super) fn put(text: &str, store: &Arc<dyn TextStore>) -> Self {
        if text.len() <= SHORT {
            return text.into();
        }
        Self::InStore { store: Arc::clone(store), start: store.put(text), length: text.len() }
    }

    pub fn load(&self) -> Cow<'_, str> {
        match self {
            Self::InMemory(text) => Cow::Borrowed(text),
            Self::InStore { store, start, length } => store.get(*start, *length).into(),
        }
    }

    /// In bytes.
    pub fn len(&self) -> usize {
        match self {
            Self::InMemory(text) => text.len(),
            Self::InStore { length, .. } => *length,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.load() == other.load()
    }
}

impl From<&str> for Stored {
    fn from(text: &str) -> Self {
        Self::InMemory(text.into())
    }
}

impl From<String> for Stored {
    fn from(text: String) -> Self {
        Self::InMemory(text.into())
    }
}

/// What a [`super::Kept`] leads to.
#[derive(Debug)]
pub(super) enum Held {
    /// [`super::Keep`] asked for it by name.
    Wanted(Arc<str>),
    /// It is among the rest.
    Rest(Stored),
}
