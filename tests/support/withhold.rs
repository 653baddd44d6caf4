//! Copies of a bundle with some of its parts withheld.

use proofmark::internals::bundle::{Class, Entry, redact};

/// Withholds every part but those whose pointers `kept` gives for each entry.
pub fn keeping(bundle: &[u8], kept: impl for<'a> FnMut(&Entry<'a>) -> Vec<&'a str> + Send) -> Vec<u8> {
    let mut copy = Vec::new();
    redact(bundle, &mut copy, &[], kept).unwrap();
    copy
}

/// Withholds each part that `is_withheld` accepts, given its entry, pointer and class.
pub fn withhold(bundle: &[u8], is_withheld: impl Fn(&Entry<'_>, &str, Class) -> bool + Sync) -> Vec<u8> {
    keeping(bundle, |entry| {
        let mut kept = Vec::new();
        entry.each_part(|pointer, class, _| kept.extend((!is_withheld(entry, pointer, class)).then_some(pointer)));
        kept
    })
}

pub fn withhold_all(bundle: &[u8]) -> Vec<u8> {
    keeping(bundle, |_| Vec::new())
}

/// Withholds the parts of one class.
pub fn without(class: Class, bundle: &[u8]) -> Vec<u8> {
    withhold(bundle, |_, _, own| own == class)
}

/// Withholds every part of the entries whose lines have `marker`.
#[track_caller]
pub fn withhold_marked(bundle: &[u8], marker: &str) -> Vec<u8> {
    assert!(str::from_utf8(bundle).unwrap().contains(marker), "no entry has {marker}");
    withhold(bundle, |entry, _, _| entry.line().contains(marker))
}
