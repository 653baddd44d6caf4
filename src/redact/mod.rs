//! Making copies of bundles that are fit to publish.

mod kept;
mod plan;
mod prose;
mod signatures;

use std::fs::File;
use std::io::Seek;
use std::path::Path;

pub use kept::KeptParts;
pub use plan::{RedactPlan, meets_own_list};
use prose::ProseSearch;

use crate::bundle::{self, Class, EntryKind};
use crate::checks::Needs;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::policy::Policy;
use crate::sets;

/// What to leave in the clear, beside the skeleton.
pub struct Redaction<'a> {
    pub classes: &'a [Class],
    /// Whatever its rules read.
    pub policy: Option<&'a Policy>,
    /// Text that the model wrote where a name belongs.
    pub allow_prose: bool,
    pub existing: Existing,
}

impl Redaction<'_> {
    /// Writes the copy of one bundle, whole or not at all.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<KeptParts> {
        if !sets::is_bundle(from)? {
            let import = format!("proofmark import {} -o FILE", from.display());
            return Err(Error::new(format_args!("{} is not a bundle", from.display()))
                .hint(format_args!("only bundles have parts to withhold; a saved log becomes one with `{import}`")));
        }
        files::refuse_overwriting(to, [from])?;
        let mut copy = NewFile::create(to, self.existing, Readers::Anyone)?;
        let kept = self.write(files::open(from)?, &mut copy).map_err(|error| error.within(from.display()))?;
        copy.commit()?;
        Ok(kept)
    }

    /// All readings are of one open file, so a recorder that replaces the bundle cannot come between them.
    fn write(&self, mut bundle: File, copy: &mut NewFile) -> Result<KeptParts> {
        let needs = self.policy.map(|policy| Needs::of(policy, &bundle)).transpose()?;
        if needs.is_some() {
            bundle.rewind().context("cannot read it again")?;
        }
        let (mut prose, mut has_signatures) = (ProseSearch::default(), false);
        let redacted = bundle::redact::redact(&bundle, copy, self.classes, |entry| {
            prose.inspect(entry);
            has_signatures |= entry.kind == Some(EntryKind::Approval);
            needs.as_ref().map(|needs| needs.parts(entry)).unwrap_or_default()
        })?;
        if let Some(found) = prose.first().filter(|_| !self.allow_prose) {
            return Err(Error::new(format_args!("{found}, and the seal keeps it in every copy"))
                .hint("read it with `proofmark show`; if it may be published, pass --allow-prose"));
        }
        if has_signatures {
            bundle.rewind().context("cannot read it again")?;
            signatures::refuse_hiding(&bundle, self.policy.unwrap_or(&Policy::default()), self.classes)?;
        }
        Ok(KeptParts::of(redacted, needs, self.classes))
    }
}
