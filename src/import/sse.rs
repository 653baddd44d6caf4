//! Server-sent events, as the HTML standard frames them.

use std::io::{self, BufRead, Read};

use crate::limits;

/// One line of a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SseField<'a> {
    Data(&'a str),
    Id(&'a str),
    /// A comment, an event name or a retry time.
    Aside,
}

impl<'a> SseField<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let value = |name: &str| line.strip_prefix(name).map(|value| value.strip_prefix(' ').unwrap_or(value));
        let aside = || [":", "event:", "retry:"].into_iter().find_map(value).map(|_| Self::Aside);
        value("data:").map(Self::Data).or_else(|| value("id:").map(Self::Id)).or_else(aside)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SseFrame {
    pub data: String,
    /// Before 0.185 a counter from 1 in each turn; after it, the event's id.
    pub id: Option<String>,
    /// The milliseconds to wait before connecting again.
    pub retry: Option<u64>,
}

/// The frames of a live stream, each as soon as it is whole. One that the stream cuts off is dropped.
pub fn frames(mut stream: impl BufRead) -> impl Iterator<Item = io::Result<SseFrame>> {
    std::iter::from_fn(move || next_frame(&mut stream).transpose())
}

fn next_frame(stream: &mut impl BufRead) -> io::Result<Option<SseFrame>> {
    let (mut frame, mut line) = (SseFrame::default(), String::new());
    loop {
        line.clear();
        let room = limits::LINE_BYTES.saturating_sub(frame.data.len());
        let length = stream.by_ref().take(room as u64).read_line(&mut line)?;
        if !line.ends_with('\n') {
            let too_long = format!("a frame is over the limit of {} MiB", limits::LINE_BYTES / limits::MIB);
            return if length < room { Ok(None) } else { Err(io::Error::other(too_long)) };
        }
        let line = line.trim_end_matches(['\r', '\n']);
        match SseField::of(line) {
            Some(SseField::Data(data)) => frame.data.extend([data, "\n"]),
            Some(SseField::Id(id)) => frame.id = Some(id.to_owned()),
            None if line.is_empty() && frame.data.pop().is_some() => return Ok(Some(frame)),
            Some(SseField::Aside) => {
                frame.retry = line.strip_prefix("retry:").and_then(|millis| millis.trim().parse().ok()).or(frame.retry);
            }
            None => {}
        }
    }
}
