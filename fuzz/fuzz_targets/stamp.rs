//! Time-stamp tokens: none gives another time or authority than the real one, or counts for other bytes or roots.
#![no_main]

use std::sync::LazyLock;

use proofmark::{Roots, Stamp};

const DATA: &[u8] = include_bytes!("../../tests/publish/stamped/set/SHA256SUMS.sig");
const TOKEN: &[u8] = include_bytes!("../../tests/publish/stamped/set/SHA256SUMS.sig.tsr");

static ROOTS: LazyLock<[Roots; 2]> = LazyLock::new(|| {
    let own: &[u8] = include_bytes!("../../tests/publish/stamped/root.pem");
    [own, include_bytes!("../../tests/publish/stamped/other-root.pem")].map(|pem| Roots::parse(pem).unwrap())
});

static REAL: LazyLock<Stamp> = LazyLock::new(|| ROOTS[0].check(TOKEN, DATA).unwrap());

libfuzzer_sys::fuzz_target!(|token: &[u8]| {
    let [own, other] = &*ROOTS;
    if let Ok(stamp) = own.check(token, DATA) {
        assert_eq!(stamp, *REAL);
        assert!(own.check(token, b"other bytes").is_err() && other.check(token, DATA).is_err());
    }
});
