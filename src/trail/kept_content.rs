//! The content that a trail kept, in memory or in its store.

use std::sync::Arc;

use super::stored::{Held, Stored};
use super::{Kept, Trail};
use crate::bundle::Content;
use crate::error::Result;

impl Trail {
    /// A string's text, or the JSON of any other value. What was not kept in memory counts as withheld.
    pub fn content(&self, kept: Kept) -> Content<&str> {
        match self.held(kept) {
            Content::Present(Held::Wanted(text)) => Content::Present(text),
            Content::Present(Held::Rest(_)) | Content::Withheld => Content::Withheld,
            Content::Absent => Content::Absent,
        }
    }

    /// As [`Trail::content`], and also what went to the store.
    pub fn stored(&self, kept: Kept) -> Content<Stored> {
        self.held(kept).and_then(|held| {
            Some(match held {
                Held::Wanted(text) => Stored::InMemory(Arc::clone(text)),
                Held::Rest(stored) => stored.clone(),
            })
        })
    }

    fn held(&self, kept: Kept) -> Content<&Held> {
        kept.index().and_then(|index| self.contents.get(index))
    }

    /// Keeps a text that was made from this trail's content as that content is kept.
    pub fn store(&self, text: &str) -> Stored {
        self.store.as_ref().map_or_else(|| text.into(), |store| Stored::put(text, store))
    }

    /// Whether everything that went to the store so far, or came from it, did so unharmed.
    pub fn check_store(&self) -> Result<()> {
        self.store.as_ref().map_or(Ok(()), |store| store.check())
    }
}
