//! The JSON scanner and the split into parts: any value comes back from its entry unchanged.
#![no_main]

use proofmark::internals::bundle::{Draft, EntryKind};
use proofmark::internals::json::{self, Doc};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(sent) = Doc::parse(text) else {
        return assert!(serde_json::from_str::<serde_json::Value>(text).is_err());
    };
    if sent.root().is_canonical() {
        assert_eq!(json::canonical(&sent.root().to_value()).unwrap(), sent.root().raw());
    }
    for kind in [EntryKind::Event, EntryKind::Turn, EntryKind::Session, EntryKind::Tools] {
        let rebuilt = Draft::new(kind, sent.root(), None).as_entry(1, |entry| {
            assert!(Doc::parse(entry.line()).is_ok_and(|line| line.root().is_canonical()) || text.len() > 390);
            entry.rebuild().json
        });
        assert_eq!(json::differences(sent.root(), Doc::parse(rebuilt.unwrap()).unwrap().root()), []);
    }
});
