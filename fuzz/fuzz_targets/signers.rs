//! The parsers of trust files and of signatures: neither can be made to vouch for a key that it never saw.
#![no_main]

use proofmark::Trust;
use proofmark::internals::trust::{Purpose, signer_of};
use proofmark_fuzz::KEY;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(signer_of(text, Purpose::Seal, b"never signed").is_err());
    // The key is put in for the fuzzer, so that it reaches the options.
    let own = KEY.public_line().unwrap();
    if let Ok(trust) = Trust::parse(&text.replace("KEY", &own)) {
        assert!(
            trust.name_of(KEY.public(), Purpose::Seal, jiff::Timestamp::UNIX_EPOCH).is_err() || text.contains("KEY")
        );
    }
});
