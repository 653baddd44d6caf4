//! The ways in which a bundle can be broken.

crate::finding::codes! {
    ENTRY_MALFORMED = "entry-malformed", Integrity, Fail,
        "A line is not an entry in its one permitted spelling.",
        "Get the bundle again from its publisher; this copy was altered or damaged.";
    CHAIN_BROKEN = "chain-broken", Integrity, Fail,
        "An entry does not follow the one before it: a line was changed, dropped, repeated or moved.",
        "Get the bundle again from its publisher; this copy was altered or damaged.";
    PART_ALTERED = "part-altered", Integrity, Fail,
        "A part's content does not have the digest that the chain holds for it.",
        "Get the bundle again from its publisher. To hide content, use `proofmark redact`, which keeps the seal valid.";
    SKELETON_MISMATCH = "skeleton-mismatch", Integrity, Fail,
        "An entry's skeleton disagrees with its content, or holds what the format does not allow there.",
        "Distrust whatever wrote this bundle, and record the session again.";
    SEAL_MISSING = "seal-missing", Integrity, Fail,
        "The file does not end with exactly one seal.",
        "Get the bundle again from its publisher; this copy was cut short or added to.";
    SEAL_INVALID = "seal-invalid", Integrity, Fail,
        "The seal's signature is bad, or the seal describes other entries than these.",
        "Get the bundle again from its publisher; this copy was altered or damaged.";
}
