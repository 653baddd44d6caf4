//! What the fuzz targets share.

use std::sync::LazyLock;

use proofmark::checks::origin::Anchor;
use proofmark::policy::Policy;
use proofmark::trust::{SigningKey, Trust};
use proofmark::verify::Terms;

pub static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate("fuzz").unwrap());

/// Origin waived, and every kind of rule on, so that input reaches as much code as it can.
pub static TERMS: LazyLock<Terms> = LazyLock::new(|| Terms {
    policy: Policy::parse(include_bytes!("../benches/speed/every-rule.toml")).unwrap(),
    ..Terms::new(Anchor::Waived(Trust::default()))
});
