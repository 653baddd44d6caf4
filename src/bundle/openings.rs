//! The salts of an entry's parts, for a later entry of the same bundle to use again.

use std::collections::BTreeMap;

use super::entry::Entry;

/// `["`, the salt and `",`.
const SALT_BYTES: usize = 36;

/// Each part's `[salt,value]`, by its pointer.
#[derive(Debug, Clone, Default)]
pub struct Openings(BTreeMap<String, String>);

impl Openings {
    pub fn of(entry: &Entry<'_>) -> Self {
        let present = entry.parts().filter_map(|(pointer, content)| Some((pointer, content.present()?.opening)));
        Self(present.map(|(pointer, opening)| (pointer.to_owned(), opening.raw().to_owned())).collect())
    }

    /// The earlier opening at `pointer`, if it differs from `opening` in nothing but its salt.
    pub(super) fn same_as(&self, pointer: &str, opening: &str) -> Option<&str> {
        let earlier = self.0.get(pointer)?;
        (earlier.get(SALT_BYTES..)? == opening.get(SALT_BYTES..)?).then_some(earlier)
    }
}
