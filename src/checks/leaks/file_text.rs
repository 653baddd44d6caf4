//! The text that can be made out in an attached file, whatever its encoding.

/// What a file's bytes were taken for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// UTF-8, or UTF-16 with a byte order mark. All of its text is known.
    Unicode,
    /// Text in an encoding that it does not name, such as Windows-1252. Only its ASCII is sure.
    Unnamed,
    /// Not text. A picture, an archive or a PDF can hold words that its bytes do not spell.
    Binary,
}

/// The encoding, and each likely reading of the bytes.
pub fn decode(bytes: Vec<u8>) -> (Encoding, Vec<String>) {
    let is_pdf = bytes.starts_with(b"%PDF-");
    if let Some(text) = marked_utf16(&bytes) {
        return (Encoding::Unicode, vec![text]);
    }
    let mut bytes = match String::from_utf8(bytes) {
        Ok(text) if !is_pdf && !text.contains('\0') => return (Encoding::Unicode, vec![text]),
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    // With its zeros gone, the ASCII in UTF-16 and UTF-32 reads like any other.
    bytes.retain(|byte| *byte != 0);
    let has_controls = bytes.iter().any(|byte| matches!(byte, ..b'\t' | 0x0e..0x1a | 0x1c..b' '));
    let latin1 = bytes.iter().copied().map(char::from).collect();
    let encoding = if is_pdf || has_controls { Encoding::Binary } else { Encoding::Unnamed };
    (encoding, vec![latin1, String::from_utf8_lossy(&bytes).into_owned()])
}

fn marked_utf16(bytes: &[u8]) -> Option<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return None,
    };
    let (pairs, []) = rest.as_chunks() else { return None };
    let text: String = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()?;
    // UTF-32 starts with the same mark.
    (!text.contains('\0')).then_some(text)
}
