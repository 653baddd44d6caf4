//! What the fuzz targets share.

use std::sync::LazyLock;

use proofmark::{Anchor, Policy, SigningKey, Terms, Trust};

pub static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate("fuzz").unwrap());

/// Origin waived, and every kind of rule on, so that input reaches as much code as it can.
pub static TERMS: LazyLock<Terms> = LazyLock::new(|| Terms {
    policy: Policy::parse(include_bytes!("../benches/speed/every-rule.toml")).unwrap(),
    ..Terms::new(Anchor::Waived(Trust::default()))
});

/// Under this policy, trusting [`KEY`] alone, on a day soon after the seeds were recorded.
pub fn trusting_key(policy: &str) -> Terms {
    let trust = Trust::parse(&KEY.public_line().unwrap()).unwrap();
    let mut terms = Terms::new(Anchor::Given(trust)).with_policy(Policy::parse(policy.as_bytes()).unwrap());
    terms.now = "2027-01-03T00:00:00Z".parse().unwrap();
    terms
}

/// An `[[accept]]` table for each code that a policy may accept.
pub fn accepting_every_doubt() -> String {
    let tables = proofmark::codes().map(|code| format!("[[accept]]\ncode = '{}'\nreason = 'Any.'\n", code.name));
    tables.filter(|table| Policy::parse(table.as_bytes()).is_ok()).collect()
}

pub fn withhold_all(bundle: &[u8]) -> Vec<u8> {
    let mut copy = Vec::new();
    proofmark::internals::bundle::redact(bundle, &mut copy, &[], |_| Vec::new()).unwrap();
    copy
}
