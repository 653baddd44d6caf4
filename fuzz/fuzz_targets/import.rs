//! The importer: whatever it writes is an intact bundle, on which every check can run.
#![no_main]

use proofmark::internals::{import, verify};
use proofmark::{Check, Verdict};
use proofmark_fuzz::{KEY, TERMS};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    if let Ok((bundle, _)) = import::import(log, None, &KEY, Vec::new()) {
        let outcome = verify::examine(&TERMS, "-", bundle.as_slice(), None, None, |_| Ok(())).outcome;
        assert_eq!(outcome.judgement.checks().get(&Check::Integrity), Some(&Verdict::Pass), "{outcome:?}");
    }
});
