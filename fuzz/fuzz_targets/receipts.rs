//! Every format that `verify-receipt` recognises.
#![no_main]

use proofmark::internals::evidence::{self, EvidenceSource};
use proofmark_fuzz::TERMS;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(evidence::verify(&TERMS, EvidenceSource { name: "-", path: None, listed_by: None }, bytes));
});
