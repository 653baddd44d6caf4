//! Where a walk stands in a value. Its JSON Pointer is seldom needed, so it is compared without being spelt out.

use std::fmt::Write as _;

use crate::json;

/// No slot's name needs escaping in a pointer.
#[derive(Clone, Copy)]
pub(super) enum Place<'p> {
    Root,
    Member(&'p Place<'p>, &'static str),
    Item(&'p Place<'p>, usize),
}

impl Place<'_> {
    /// Where the members stand that this object's skeleton has no slot for.
    pub fn rest(&self) -> Place<'_> {
        Place::Member(self, "*")
    }

    /// Whether `pointer` is [`Place::pointer`].
    #[inline]
    pub fn has_pointer(&self, pointer: &str) -> bool {
        let (mut place, mut rest) = (self, Some(pointer.as_bytes()));
        while let Some(pointer) = rest {
            (place, rest) = match *place {
                Place::Root => return pointer.is_empty(),
                Place::Member(object, name) => (object, before_name(pointer, name)),
                Place::Item(list, index) => (list, before_index(pointer, index)),
            };
        }
        false
    }

    pub fn pointer(&self) -> String {
        let mut pointer = String::new();
        self.write_pointer(&mut pointer);
        pointer
    }

    pub fn write_pointer(&self, out: &mut String) {
        match *self {
            Self::Root => {}
            Self::Member(object, name) => {
                object.write_pointer(out);
                out.push('/');
                out.push_str(name);
            }
            Self::Item(list, index) => {
                list.write_pointer(out);
                // Writing to a string cannot fail.
                _ = write!(out, "/{index}");
            }
        }
    }
}

/// What stands before the pointer's last step, if that step is `name`.
#[inline]
fn before_name<'p>(pointer: &'p [u8], name: &str) -> Option<&'p [u8]> {
    let (before, last) = pointer.split_at(pointer.len().checked_sub(name.len())?);
    before.strip_suffix(b"/").filter(|_| json::same_bytes(last, name.as_bytes()))
}

/// The same for an index, which has no leading zero.
fn before_index(mut pointer: &[u8], mut index: usize) -> Option<&[u8]> {
    loop {
        pointer = pointer.strip_suffix(&[b"0123456789"[index % 10]])?;
        index /= 10;
        if index == 0 {
            return pointer.strip_suffix(b"/");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Place::{self, Item, Member, Root};

    #[test]
    fn a_place_has_its_own_pointer_and_no_other() {
        let (input, put) = (Member(&Root, "input"), Member(&Root, "put"));
        let (first, tenth) = (Item(&input, 0), Item(&input, 10));
        let places = [Root, input, put, first, tenth, Item(&input, 1), Item(&Root, 0), tenth.rest(), first.rest()];
        let own = ["", "/input", "/put", "/input/0", "/input/10", "/input/1", "/0", "/input/10/*", "/input/0/*"];
        assert_eq!(places.each_ref().map(Place::pointer), own);
        let others = ["/", "input", "//input", "/input/", "/input/00", "/input/01", "/input/+1", "/input0", "/a/input"];
        for place in places {
            for pointer in own.iter().chain(&others) {
                assert_eq!(place.has_pointer(pointer), place.pointer() == *pointer, "{pointer}");
            }
        }
    }
}
