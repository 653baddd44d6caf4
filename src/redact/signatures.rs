//! Refusing a copy that would hide what is wrong with a signed decision.
//!
//! Once it is withheld, a bad signature looks like a sound one, so no verifier could tell the two copies apart.

use std::io::Read;

use crate::bundle::Class;
use crate::checks::origin::Anchor;
use crate::checks::records::{SIGNATURE_INVALID, SIGNED_FOR_OTHER, STATEMENT_UNKNOWN};
use crate::error::{Error, Result};
use crate::finding::Code;
use crate::judge::{Grounds, verify_bundle};
use crate::policy::Policy;
use crate::trust::Trust;

/// Each such finding, with the content that shows it, and that as `--keep` spells it.
static SHOWN_BY: [(&Code, &[Class], &str); 3] = [
    (&SIGNED_FOR_OTHER, &[Class::Other, Class::Arguments, Class::Results], "other,arguments,results"),
    (&SIGNATURE_INVALID, &[Class::Other], "other"),
    (&STATEMENT_UNKNOWN, &[Class::Other], "other"),
];

/// `kept` is what the copy leaves in the clear.
pub fn refuse_hiding(bundle: impl Read + Send, policy: &Policy, kept: &[Class]) -> Result<()> {
    let anyone = Anchor::Waived(Trust::default());
    let verified = verify_bundle(Grounds::new(&anyone, policy, jiff::Timestamp::now()), bundle)?;
    for (code, classes, spelt) in &SHOWN_BY {
        let found = verified.judgement().findings().iter().find(|finding| finding.code == *code);
        if let Some(finding) = found.filter(|_| !classes.iter().all(|class| kept.contains(class))) {
            return Err(Error::new(format_args!("the copy would hide {}: {}", code.name, finding.message))
                .hint(format_args!("to publish it with what shows that, pass --keep {spelt}")));
        }
    }
    Ok(())
}
