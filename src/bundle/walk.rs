//! Walking an entry's skeleton and parts together: to check that they are as the format says,
//! and to put the recorded value together again.

use super::entry::{Content, Entry, Part};
use super::place::Place;
use super::shape::{Class, Shape, Slot};
use super::shapes::EntryKind;
use crate::json::{Json, Kind};

/// A recorded value, less whatever was withheld.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rebuilt {
    /// JSON text, equal value for value to what was recorded if nothing is withheld.
    pub json: String,
    /// The pointers of the withheld parts. `…/*` stands for the members that the skeleton lacks.
    pub withheld: Vec<String>,
}

impl Rebuilt {
    /// Whether the value at `pointer`, which [`Rebuilt::json`] lacks, may be in a withheld part.
    pub fn may_hide(&self, pointer: &str) -> bool {
        self.hiding()(pointer)
    }

    /// [`Rebuilt::may_hide`], for asking about many pointers.
    pub fn hiding(&self) -> impl Fn(&str) -> bool {
        let places: foldhash::HashSet<_> =
            self.withheld.iter().map(|part| part.strip_suffix("/*").unwrap_or(part)).collect();
        move |pointer| {
            places.contains(pointer) || pointer.match_indices('/').any(|(end, _)| places.contains(&pointer[..end]))
        }
    }
}

impl<'a> Entry<'a> {
    /// Puts skeleton and parts together again. An entry of an unknown kind gives its skeleton.
    pub fn rebuild(&self) -> Rebuilt {
        let mut sink = Rebuilt { json: String::with_capacity(self.line.len() / 2), withheld: Vec::new() };
        if self.kind.is_none_or(|kind| walk(self, kind, &mut sink).is_err()) {
            self.body.raw().clone_into(&mut sink.json);
        }
        sink
    }

    /// Visits each part, in order, with its pointer and what it holds.
    pub fn each_part(&self, mut visit: impl FnMut(&'a str, Class, Content<Part<'a>>)) {
        match self.kind {
            // `read` has made this same walk, so it cannot fail.
            Some(kind) => drop(conform(self, kind, visit)),
            None => self.parts().for_each(|(pointer, content)| visit(pointer, Class::Other, content)),
        }
    }
}

/// Checks that the skeleton holds only what its shape allows, and that each part stands where a
/// part may. Says whether the skeleton is legible, or else where the fault is.
pub(super) fn conform<'a>(
    entry: &Entry<'a>,
    kind: EntryKind,
    visit: impl FnMut(&'a str, Class, Content<Part<'a>>),
) -> Result<bool, String> {
    walk(entry, kind, &mut Visit(visit))
}

trait WalkSink<'a> {
    fn part(&mut self, pointer: &'a str, class: Class, content: Content<Part<'a>>);
    /// The next piece of the rebuilt text.
    fn text(&mut self, _piece: impl FnOnce(&mut String)) {}
}

struct Visit<F>(F);

impl<'a, F: FnMut(&'a str, Class, Content<Part<'a>>)> WalkSink<'a> for Visit<F> {
    fn part(&mut self, pointer: &'a str, class: Class, content: Content<Part<'a>>) {
        self.0(pointer, class, content);
    }
}

impl<'a> WalkSink<'a> for Rebuilt {
    fn part(&mut self, pointer: &'a str, _: Class, content: Content<Part<'a>>) {
        if content.present().is_none() {
            self.withheld.push(pointer.to_owned());
        }
    }

    fn text(&mut self, piece: impl FnOnce(&mut String)) {
        piece(&mut self.json);
    }
}

fn walk<'a>(entry: &Entry<'a>, kind: EntryKind, sink: &mut impl WalkSink<'a>) -> Result<bool, String> {
    let mut parts = entry.parts();
    let mut walker = SkeletonWalker { next_part: parts.next(), parts, legible: true, sink };
    walker.in_place(&Place::Root, kind.shape(entry.body), entry.body)?;
    walker.next_part.map_or(Ok(walker.legible), |(stray, _)| Err(stray.to_owned()))
}

struct SkeletonWalker<'s, P: Iterator, S> {
    next_part: Option<P::Item>,
    /// Those after the next.
    parts: P,
    legible: bool,
    sink: &'s mut S,
}

type Walked = Result<(), String>;

impl<'a, P: Iterator<Item = (&'a str, Content<Part<'a>>)>, S: WalkSink<'a>> SkeletonWalker<'_, P, S> {
    /// The next part, if it stands at `place`.
    #[inline]
    fn take_part(&mut self, place: &Place<'_>, class: Class) -> Option<Content<Part<'a>>> {
        self.next_part.as_ref().filter(|(pointer, _)| place.has_pointer(pointer))?;
        let (pointer, content) = std::mem::replace(&mut self.next_part, self.parts.next())?;
        self.sink.part(pointer, class, content);
        Some(content)
    }

    /// The part that stands in for the value that `shape` describes.
    #[inline]
    fn take_value(&mut self, place: &Place<'_>, shape: &Shape) -> Option<Content<Part<'a>>> {
        let (class, expected) = if let Shape::Part(class) = shape { (*class, true) } else { (Class::Other, false) };
        let content = self.take_part(place, class)?;
        self.legible &= expected;
        Some(content)
    }

    fn in_place(&mut self, place: &Place<'_>, shape: &Shape, value: Json<'a>) -> Walked {
        match value.is_null().then(|| self.take_value(place, shape)?.present()).flatten() {
            Some(part) => {
                self.sink.text(|out| out.push_str(&part.json()));
                Ok(())
            }
            None => self.skeleton(place, shape, value),
        }
    }

    fn skeleton(&mut self, place: &Place<'_>, shape: &Shape, value: Json<'a>) -> Walked {
        if !shape.fits(value) {
            return Err(place.pointer());
        }
        match shape {
            Shape::Object(slots, rest) if !value.is_null() => return self.object(place, slots, *rest, value),
            Shape::List(item_shape) if !value.is_null() => {
                self.sink.text(|out| out.push('['));
                for (index, item) in value.items().enumerate() {
                    self.sink.text(separate);
                    self.in_place(&Place::Item(place, index), item_shape, item)?;
                }
                self.sink.text(|out| out.push(']'));
            }
            _ => self.sink.text(|out| out.push_str(value.raw())),
        }
        Ok(())
    }

    fn object(&mut self, place: &Place<'_>, slots: &'static [Slot], rest_class: Class, object: Json<'a>) -> Walked {
        self.sink.text(|out| out.push('{'));
        let mut pairs = object.pairs_in_order();
        for (name, shape) in slots {
            let member = Place::Member(place, name);
            let key = |out: &mut String| {
                separate(out);
                out.extend(["\"", name, "\":"]);
            };
            if let Some(value) = pairs.take_if_named(name) {
                self.sink.text(key);
                if matches!(shape, Shape::Text) && shape.fits(value) {
                    // Most of any skeleton is text, which is not worth a call.
                    self.sink.text(|out| out.push_str(value.raw()));
                } else {
                    self.skeleton(&member, shape, value)?;
                }
            } else if let Some(Content::Present(part)) = self.take_value(&member, shape) {
                self.sink.text(key);
                self.sink.text(|out| out.push_str(&part.json()));
            }
        }
        if let Some(extra) = pairs.next_key() {
            return Err(format!("{}/{}", place.pointer(), extra.spelling().unwrap_or_default()));
        }
        if let Some(Content::Present(rest)) = self.take_part(&place.rest(), rest_class) {
            // A slot hidden among the rest would be in the rebuilt value and unseen by the checks.
            let is_other = |key: Json<'_>| !slots.iter().any(|(name, _)| key.is(name));
            let sound = |rest: Json<'_>| {
                rest.kind() == Kind::Object
                    && rest.pairs().next().is_some()
                    && rest.pairs().all(|(key, _)| is_other(key))
            };
            if rest.with_value(sound) != Some(true) {
                return Err(place.rest().pointer());
            }
            self.sink.text(|out| {
                separate(out);
                let members = rest.json();
                out.push_str(&members.trim()[1..members.trim().len() - 1]);
            });
        }
        self.sink.text(|out| out.push('}'));
        Ok(())
    }
}

fn separate(out: &mut String) {
    if !out.ends_with(['{', '[']) {
        out.push(',');
    }
}
