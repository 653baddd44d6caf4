//! Turning bytes into text.

use std::io::{self, Read};

/// Text as people save it, as UTF-8: a byte-order mark is obeyed and dropped.
pub fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// The text of bytes that a person may have saved from any editor.
pub fn text_of(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(decoded(bytes))
}
