//! The bundle reader. Few altered lines get past the chain, so each is also read on its own and checked.
#![no_main]

use proofmark::internals::bundle::{self, Entry};
use proofmark::internals::checks::{self, Seen, Watch};
use proofmark::internals::json::Doc;
use proofmark::internals::trail::{Builder, Keep};
use proofmark_fuzz::TERMS;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(bundle::read(bytes, |_| Ok(())));
    let (watch, mut builder, mut seen) = (Watch::new(&TERMS.policy), Builder::new(Keep::everything()), Seen::default());
    for line in String::from_utf8_lossy(bytes).lines().filter_map(|line| Doc::parse(line).ok()) {
        if let Some(Ok(entry)) = line.root().is_canonical().then(|| Entry::read(line.root())) {
            assert!(serde_json::from_str::<serde_json::Value>(entry.line()).is_ok() || entry.line().len() > 256);
            Doc::parse(entry.rebuild().json).unwrap();
            seen.add(watch.inspect(&entry));
            builder.push(&entry).unwrap();
        }
    }
    let trail = builder.finish();
    checks::completeness(&trail);
    checks::conduct(&trail, &TERMS.policy, &seen, TERMS.now, Default::default(), &mut Default::default());
});
