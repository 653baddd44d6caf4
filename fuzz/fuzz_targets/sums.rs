//! The `SHA256SUMS` parser: no name leads out of the folder, and what it writes reads back the same.
#![no_main]

use proofmark::internals::sets::List;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(list) = List::parse(text) {
        assert!(list.0.keys().flat_map(|name| name.split('/')).all(|step| !matches!(step, "" | "." | "..")));
        assert_eq!(List::parse(&list.text()).unwrap(), list);
    }
});
