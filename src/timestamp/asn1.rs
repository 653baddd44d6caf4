//! Walking DER. A token is read in place, since its signature covers bytes as they stand.

use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Reader, SliceReader};

pub const INTEGER: u8 = 0x02;
pub const OCTETS: u8 = 0x04;
pub const OID: u8 = 0x06;
pub const TIME: u8 = 0x18;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
/// `[0]`, around other values.
pub const FIRST_CHOICE: u8 = 0xA0;
/// `[1]`, likewise.
pub const SECOND_CHOICE: u8 = 0xA1;

/// One value.
#[derive(Clone, Copy)]
pub struct DerValue<'a> {
    /// With its tag and its length.
    pub whole: &'a [u8],
    pub content: &'a [u8],
}

impl<'a> DerValue<'a> {
    pub fn parse(whole: &'a [u8]) -> Option<Self> {
        Some(Self { whole, content: AnyRef::from_der(whole).ok()?.value() })
    }

    /// Its content, if it has this tag.
    pub fn of(self, tag: u8) -> Option<&'a [u8]> {
        (self.whole.first() == Some(&tag)).then_some(self.content)
    }

    /// The values inside it, if it has this tag.
    pub fn children(self, tag: u8) -> Option<Vec<Self>> {
        let (mut reader, mut children) = (SliceReader::new(self.of(tag)?).ok()?, Vec::new());
        while !reader.is_finished() {
            children.push(Self::parse(reader.tlv_bytes().ok()?)?);
        }
        Some(children)
    }

    /// The values inside it, if there are just so many.
    pub fn exactly<const N: usize>(self, tag: u8) -> Option<[Self; N]> {
        self.children(tag)?.try_into().ok()
    }

    pub fn is(self, oid: ObjectIdentifier) -> bool {
        self.of(OID) == Some(oid.as_bytes())
    }

    /// What an `AlgorithmIdentifier` names.
    pub fn algorithm(self) -> Option<ObjectIdentifier> {
        ObjectIdentifier::from_bytes(self.children(SEQUENCE)?.first()?.of(OID)?).ok()
    }
}

/// A value whose content is under 128 bytes, as all of a request is.
pub fn short(tag: u8, pieces: &[&[u8]]) -> Vec<u8> {
    let content = pieces.concat();
    [&[tag, u8::try_from(content.len()).unwrap_or_default()], content.as_slice()].concat()
}
