//! Splitting a value into skeleton and salted parts. Drafts can be made in parallel; only
//! chaining them is serial.

use jiff::Timestamp;
use serde::Serialize;

use super::derived;
use super::entry::Entry;
use super::line::WRAPPING;
use super::openings::Openings;
use super::place::Place;
use super::shape::{Shape, Slot};
use super::shapes::EntryKind;
use crate::error::{Context, Error, Result};
use crate::json::{self, Digest, Doc, Json, Tape};

/// An entry that lacks only its place in the chain.
#[derive(Debug, Clone)]
pub struct Draft {
    /// The `entry` object up to the end of `parts`.
    pub(super) skeleton: String,
    /// The items of `open`.
    pub(super) open: String,
}

impl Draft {
    /// Splits a value as the server sent it. `seen` is the recorder's own time, for the kinds of
    /// entry that say how things stood at some moment.
    pub fn new(kind: EntryKind, value: Json<'_>, seen: Option<Timestamp>) -> Self {
        Self::like(&Openings::default(), kind, value, seen)
    }

    /// As [`Draft::new`], but a part that has not changed since `earlier` keeps its salt, and so its digest.
    pub fn like(earlier: &Openings, kind: EntryKind, value: Json<'_>, seen: Option<Timestamp>) -> Self {
        let mut splitter = Splitter {
            earlier,
            body: String::with_capacity(512),
            open: String::with_capacity(value.raw().len() + 128),
            parts: String::with_capacity(256),
        };
        splitter.body.push('{');
        if let Some(seen) = seen {
            splitter.body.push_str(&format!("\"at\":\"{seen:.3}\","));
        }
        splitter.body.push_str("\"body\":");
        splitter.in_place(&Place::Root, kind.shape(value), value);

        let Splitter { body: mut skeleton, open, parts, .. } = splitter;
        if let Some(derived) = (kind == EntryKind::Event).then(|| derived::derive(value)).flatten() {
            skeleton.extend([",\"derived\":", &derived]);
        }
        skeleton.extend([",\"kind\":\"", kind.name(), "\",\"parts\":[", &parts, "]"]);
        Self { skeleton, open }
    }

    /// Splits a value of our own making.
    pub fn of(kind: EntryKind, value: &impl Serialize, seen: Option<Timestamp>) -> Result<Self> {
        let text = serde_json::to_string(value).context("cannot write an entry")?;
        Ok(Self::new(kind, Doc::parse(text).context("cannot write an entry")?.root(), seen))
    }

    /// Shows the draft as a reader would find it at `seq`, so that events from outside any bundle
    /// reach the checks by the same road.
    pub fn as_entry<T>(&self, seq: u32, look: impl FnOnce(&Entry<'_>) -> T) -> Result<T> {
        let (mut line, mut tape) = (String::new(), Tape::default());
        self.write_line(seq, None, &mut line);
        let handle = tape.scan_wrapped(&line, WRAPPING).context(format_args!("entry {seq}"))?;
        let entry =
            Entry::read(tape.view(&line, handle)).map_err(|(_, why)| Error::new(format_args!("entry {seq} {why}")))?;
        Ok(look(&entry))
    }

    /// Writes the line, without its line feed, and returns the entry's hash.
    pub(super) fn write_line(&self, seq: u32, prev: Option<Digest>, line: &mut String) -> Digest {
        line.push_str("{\"entry\":");
        let start = line.len();
        line.extend([&self.skeleton, ",\"prev\":"]);
        match prev {
            Some(prev) => line.extend(["\"", prev.hex().as_str(), "\""]),
            None => line.push_str("null"),
        }
        line.extend([",\"seq\":", &seq.to_string(), "}"]);
        let hash = Digest::of(&line[start..]);
        line.extend([",\"open\":[", &self.open, "]}"]);
        hash
    }
}

struct Splitter<'e> {
    earlier: &'e Openings,
    body: String,
    parts: String,
    open: String,
}

impl Splitter<'_> {
    /// For the root and for list items, where `null` holds the place of what does not fit.
    fn in_place(&mut self, place: &Place<'_>, shape: &Shape, value: Json<'_>) {
        if shape.fits(value) {
            self.fitting(place, shape, value);
        } else {
            self.body.push_str("null");
            self.whole_part(place, value);
        }
    }

    fn fitting(&mut self, place: &Place<'_>, shape: &Shape, value: Json<'_>) {
        match shape {
            _ if value.is_null() => self.body.push_str("null"),
            Shape::Object(slots, _) => self.object(place, slots, value),
            Shape::List(item_shape) => {
                self.body.push('[');
                for (index, item) in value.items().enumerate() {
                    if index > 0 {
                        self.body.push(',');
                    }
                    self.in_place(&Place::Item(place, index), item_shape, item);
                }
                self.body.push(']');
            }
            _ => json::write_canonical(&mut self.body, value),
        }
    }

    fn object(&mut self, place: &Place<'_>, slots: &'static [Slot], object: Json<'_>) {
        let mut separator = "\"";
        let mut slotted = 0;
        self.body.push('{');
        for (name, shape) in slots {
            let Some(value) = object.get(name) else { continue };
            slotted += 1;
            let member = Place::Member(place, name);
            if shape.fits(value) {
                self.body.extend([std::mem::replace(&mut separator, ",\""), name, "\":"]);
                self.fitting(&member, shape, value);
            } else {
                self.whole_part(&member, value);
            }
        }
        self.body.push('}');
        if object.pairs().count() > slotted {
            let rest = object.pairs().filter(|(key, _)| !slots.iter().any(|(name, _)| key.is(name)));
            let lossy = object.is_lossy() && rest.clone().any(|(key, value)| key.is_lossy() || value.is_lossy());
            self.part(&place.rest(), lossy, |out| json::write_object(out, rest));
        }
    }

    fn whole_part(&mut self, place: &Place<'_>, value: Json<'_>) {
        let lossy = value.is_lossy();
        self.part(
            place,
            lossy,
            |out| if lossy { out.push_str(value.raw()) } else { json::write_canonical(out, value) },
        );
    }

    fn part(&mut self, place: &Place<'_>, verbatim: bool, write_value: impl FnOnce(&mut String)) {
        if !self.parts.is_empty() {
            self.parts.push(',');
            self.open.push(',');
        }
        let start = self.open.len();
        self.open.extend(["[\"", const_hex::Buffer::<16>::new().format(&rand::random()), "\","]);
        if verbatim {
            let mut text = String::new();
            write_value(&mut text);
            json::write_string(&mut self.open, &text);
            self.open.push_str(",\"verbatim\"");
        } else {
            write_value(&mut self.open);
        }
        self.open.push(']');
        self.parts.push_str("[\"");
        let pointer_start = self.parts.len();
        place.write_pointer(&mut self.parts);
        if let Some(earlier) = self.earlier.same_as(&self.parts[pointer_start..], &self.open[start..]) {
            self.open.replace_range(start.., earlier);
        }
        self.parts.extend(["\",\"", Digest::of(&self.open[start..]).hex().as_str(), "\"]"]);
    }
}
