//! Parsing a text on its own.

use std::borrow::Cow;

use super::scan::{SyntaxError, Tape};
use super::view::Json;

/// One JSON text and its index.
#[derive(Debug, Clone)]
pub struct Doc<'t> {
    text: Cow<'t, str>,
    tape: Tape,
}

impl<'t> Doc<'t> {
    /// Accepts exactly what JavaScript's `JSON.parse` accepts, within [`crate::limits`].
    pub fn parse(text: impl Into<Cow<'t, str>>) -> Result<Self, SyntaxError> {
        let (text, mut tape) = (text.into(), Tape::default());
        tape.reserve_for(text.len());
        tape.scan(&text)?;
        Ok(Self { text, tape })
    }

    pub fn root(&self) -> Json<'_> {
        self.tape.view(&self.text, 0)
    }
}
