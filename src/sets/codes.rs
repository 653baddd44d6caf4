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
        "The folder holds a file that SHA256SUMS does not list.",
        "Move the file out of the folder. If the folder is yours and it belongs there, seal again with `proofmark seal --force`.";
    FILE_NOT_REGULAR = "file-not-regular", Integrity, Unproven,
        "A link, a pipe or a device stands where a file should, and was not opened.",
        "Copy the folder with the files themselves in place of links, and verify the copy.";
    LIST_UNSIGNED = "list-unsigned", Origin, Unproven,
        "SHA256SUMS has no signature that can be checked, so anyone could have written it.",
        "Ask the publisher to run `proofmark seal`, or waive this with --allow-unsigned.";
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
