//! Telling which events a log holds for the second time: a script printed one twice, pages or files
//! overlap, or a resumed stream sent them again.
//!
//! A repeat has the same id and the same content. Two events that share only an id are both kept, and
//! the checks report them.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::event::{Event, EventRole};
use super::gaps::{Gaps, LogGap};
use crate::json::{Json, Kind};

/// Later events and deltas, if they come again, are not known for repeats, and so count as a gap.
const REMEMBERED: usize = 7_000_000;

const THREADS_REMEMBERED: usize = 100_000;

/// A hash of a value that ignores layout, the order of members, and members that are null.
///
/// It need not resist forgery: whoever could plant a collision could as well delete the event.
pub(super) fn fingerprint(value: Json<'_>, left_out: Option<&str>) -> u64 {
    let hasher = FixedState::default();
    match value.kind() {
        Kind::Object => {
            let members = value.members().filter(|(key, inner)| !inner.is_null() && Some(&**key) != left_out);
            members.fold(0, |sum, (key, inner)| sum.wrapping_add(hasher.hash_one((key, fingerprint(inner, None)))))
        }
        Kind::Array => value.items().fold(1, |before, item| hasher.hash_one((before, fingerprint(item, None)))),
        _ => hasher.hash_one((value.kind() == Kind::String, value.as_str().unwrap_or(value.raw().into()))),
    }
}

#[derive(Default)]
pub(super) struct Repeats {
    pub count: u64,
    seen: HashSet<u64>,
    /// By thread, its latest streamed message.
    streams: HashMap<String, Stream>,
}

impl Repeats {
    /// Takes the log's next event or delta.
    pub fn is_repeat(&mut self, event: &Event, gaps: &mut Gaps) -> bool {
        let (id, thread) = (event.stamp.id(), event.stamp.thread());
        if id.is_empty() {
            return false;
        }
        let was_seen = self.was_seen(event.fingerprint);
        let is_repeat = match (event.role, self.streams.get_mut(thread).filter(|stream| stream.id == id)) {
            // Sequence numbers have already told the repeats apart.
            (EventRole::Delta, Some(_)) if event.numbered => false,
            (EventRole::Delta, Some(stream)) => stream.is_repeat(event, gaps),
            (EventRole::Stub | EventRole::Unmarked, Some(stream)) if was_seen => {
                stream.announce_again();
                true
            }
            (EventRole::Stub | EventRole::Unmarked | EventRole::Delta, _) if !was_seen => {
                if self.streams.len() >= THREADS_REMEMBERED {
                    self.streams.clear();
                }
                let deltas = Vec::from_iter((event.role == EventRole::Delta).then_some(event.fingerprint));
                self.streams.insert(thread.to_owned(), Stream { id: id.to_owned(), deltas, ..Stream::default() });
                false
            }
            _ => was_seen,
        };
        self.count += u64::from(is_repeat);
        is_repeat
    }

    /// Takes a message that was put together from deltas, which the log may also have held whole.
    pub fn is_repeated_whole(&mut self, message: &Event) -> bool {
        let is_repeat = !message.stamp.id().is_empty() && self.was_seen(message.fingerprint);
        self.count += u64::from(is_repeat);
        is_repeat
    }

    fn was_seen(&mut self, fingerprint: u64) -> bool {
        if self.seen.len() < REMEMBERED { !self.seen.insert(fingerprint) } else { self.seen.contains(&fingerprint) }
    }
}

/// The deltas of one message. Two of them can be alike, so only their order shows a repeat.
#[derive(Default)]
struct Stream {
    id: String,
    deltas: Vec<u64>,
    /// While the message is being sent again, the place in `deltas` that should come next.
    replaying: Option<usize>,
    /// The message was announced twice before any delta, as it is by a script that prints every line twice.
    announced_twice: bool,
    /// The first delta came twice too.
    doubled: bool,
    /// In a doubled stream, whether the last delta has had its double.
    has_double: bool,
}

impl Stream {
    fn announce_again(&mut self) {
        self.announced_twice |= self.deltas.is_empty();
        self.replaying = (!self.deltas.is_empty()).then_some(0);
    }

    fn is_repeat(&mut self, delta: &Event, gaps: &mut Gaps) -> bool {
        let own = Some(&delta.fingerprint);
        if self.doubled && !self.has_double && self.deltas.last() == own {
            self.has_double = true;
            return true;
        }
        // A resumed stream starts again from the first delta, which alone has a time.
        let starts_again = self.deltas.first() == own && (self.announced_twice || !delta.stamp.time().is_empty());
        let place = match self.replaying.take() {
            Some(place) if self.deltas.get(place) == own => place,
            _ if starts_again => 0,
            replaying => {
                if replaying.is_some_and(|place| place > 0) {
                    gaps.note(LogGap::Deltas, delta.line);
                }
                self.deltas.push(delta.fingerprint);
                self.has_double = false;
                return false;
            }
        };
        if self.announced_twice && self.deltas.len() == 1 {
            (self.doubled, self.has_double) = (true, true);
        }
        self.replaying = Some(place + 1).filter(|next| *next < self.deltas.len());
        true
    }
}
