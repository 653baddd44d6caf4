//! Server-sent events, as the HTML standard frames them, from chunks that may end anywhere.

#[derive(Default)]
pub struct EventStream {
    line: Vec<u8>,
    data: Vec<u8>,
    /// The event has a name other than `message`, so an MCP client ignores it.
    is_aside: bool,
    /// The last byte ended a line with CR, so an LF after it ends no other.
    after_cr: bool,
    has_begun: bool,
}

impl EventStream {
    /// The data of each `message` event that this chunk completes.
    pub fn push(&mut self, mut chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut complete = Vec::new();
        while let Some(first) = chunk.first() {
            if std::mem::take(&mut self.after_cr) && *first == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\r', b'\n', chunk) else { break };
            self.line.extend_from_slice(&chunk[..end]);
            complete.extend(self.end_line());
            (self.after_cr, chunk) = (chunk[end] == b'\r', &chunk[end + 1..]);
        }
        self.line.extend_from_slice(chunk);
        complete
    }

    /// The bytes held of an event that is not yet complete.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let whole = std::mem::take(&mut self.line);
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let line = whole.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_first).unwrap_or(&whole);
        if line.is_empty() {
            let (mut data, is_aside) = (std::mem::take(&mut self.data), std::mem::take(&mut self.is_aside));
            return (data.pop().is_some() && !is_aside).then_some(data);
        }
        let (field, value) =
            memchr::memchr(b':', line).map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"event" => self.is_aside = !matches!(value, b"" | b"message"),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_same_events_wherever_it_is_cut() {
        let stream = "\u{feff}data: a\r\ndata:b\r\n\r\n: note\rid: 1\r\revent: other\ndata: x\n\nevent: message\ndata: c\n\ndata: d\n";
        for cut in 0..=stream.len() {
            let (mut events, (start, rest)) = (EventStream::default(), stream.as_bytes().split_at(cut));
            assert_eq!([events.push(start), events.push(rest)].concat(), [&b"a\nb"[..], b"c"], "cut at {cut}");
        }
    }
}
