//! The ways in which a set can fall short.

crate::finding::codes! {
    LIST_ALTERED = "list-altered", Integrity, Fail,
        "SHA256SUMS is not the list that SHA256SUMS.sig signs.",
        "Get the folder again from its publisher. If it is yours, seal it again with `proofmark seal --accept-changes`.";
    FILE_ALTERED = "file-altered", Integrity, Fail,
        "A file does not have the digest that SHA256SUMS gives for it.",
        "Get the folder again from its publisher. If you changed the file, seal again with `proofmark seal --accept-changes`.";
    FILE_MISSING = "file-missing", Integrity, Fail,
        "SHA256SUMS lists a file that is not in the folder.",
        "Get the whole folder from its publisher. To check only the files that you have, name them instead of the folder.";
    FILE_UNLISTED = "file-unlisted", Integrity, Fail,
        "The folder holds a piece of evidence that SHA256SUMS does not list.",
        "Move the file out of the folder. If the folder is yours and it belongs there, seal again with `proofmark seal --force`.";
    FILE_NOT_REGULAR = "file-not-regular", Integrity, Unproven,
        "A link, a pipe or a device stands where a file should, and was not opened.",
        "Copy the folder with the files themselves in place of links, and verify the copy.";
    LIST_UNSIGNED = "list-unsigned", Origin, Unproven,
        "SHA256SUMS has no signature that can be checked, so anyone could have written it.",
        "Ask the publisher to run `proofmark seal`, or waive this with --allow-unsigned.";
    FILE_UNVOUCHED = "file-unvouched", Origin, Unproven,
        "The folder holds a file that is no evidence and that SHA256SUMS does not list, so anyone could have written it.",
        "Move the file out of the folder, ask the publisher to seal again, or waive this with --allow-unsigned.";
    STAMP_ALTERED = "stamp-altered", Integrity, Fail,
        "A time stamp does not match its authority's signature.",
        "Get the folder again from its publisher, and believe no time that it states.";
    STAMP_MISSING = "stamp-missing", Origin, Unproven,
        "--tsa was given, and no time stamp covers the evidence as it now stands.",
        "Ask the publisher to run `proofmark seal --force --timestamp URL`, or wait for a follower's next stamp.";
    STAMP_UNTRUSTED = "stamp-untrusted", Origin, Unproven,
        "A time stamp is not shown to be by an authority that you trust.",
        "Get the authority's root or its own certificate by some other road than the evidence, and add it to the --tsa file.";
    LIST_MISSING = "list-missing", Completeness, Unproven,
        "The folder has no SHA256SUMS, so evidence that fails could have been taken out.",
        "Ask the publisher to run `proofmark seal`. To judge only the files that are there, name them instead of the folder.";
    UNREADABLE = "evidence-unreadable", Completeness, Unproven,
        "A file in the folder is, or may hold, evidence in a form that cannot be read, such as an archive, a pointer or an empty file.",
        "Ask the publisher to put the evidence itself in the folder, and to seal it again.";
    NOTHING_SELECTED = "nothing-selected", Completeness, Unproven,
        "--agent names an agent that no session is of, or the filter selects no session.",
        "Check the filter, and that this evidence covers the time that it asks about.";
    NO_EVIDENCE = "no-evidence", Completeness, Unproven,
        "The folder holds no bundle, receipt or saved log.",
        "Check that this is the right folder. To learn why a file is not taken for evidence, verify it alone.";
}
