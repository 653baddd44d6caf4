//! One pass over JSON text that checks its grammar and indexes its values.

use super::node::{ESCAPED, HOLDS_REPEAT, LOSSY, Node, REPEATS_KEY, RESPELT, SPREADS};
use super::scalar::{exact_spelling, key_order, unescape};
use super::string;
use super::view::Json;
use crate::limits;

/// Why a text was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("not valid JSON")]
    Grammar,
    #[error("nested deeper than the limit of {} levels", limits::JSON_DEPTH)]
    TooDeep,
    #[error("over the limit of {} JSON values", limits::JSON_VALUES)]
    TooMany,
    #[error("over the limit of 4 GiB of JSON")]
    TooLong,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at byte {offset}")]
pub struct SyntaxError {
    pub problem: Problem,
    pub offset: usize,
}

/// The index of any number of texts, so that one allocation serves many lines.
#[derive(Debug, Default, Clone)]
pub struct Tape {
    nodes: Vec<Node>,
}

impl Tape {
    /// Indexes one more text, and returns the handle that [`Tape::view`] takes.
    pub fn scan(&mut self, text: &str) -> Result<usize, SyntaxError> {
        self.scan_wrapped(text, 0)
    }

    /// The same for a text that puts up to `wrapping` levels of its own around others' values.
    pub fn scan_wrapped(&mut self, text: &str, wrapping: usize) -> Result<usize, SyntaxError> {
        if u32::try_from(text.len()).is_err() {
            return Err(SyntaxError { problem: Problem::TooLong, offset: 0 });
        }
        let root = self.nodes.len();
        let mut scanner = Scanner { text, at: 0, nodes: &mut self.nodes, most_nodes: root + limits::JSON_VALUES };
        match scanner.document(limits::JSON_DEPTH + wrapping) {
            Ok(()) => Ok(root),
            Err(problem) => {
                let offset = scanner.at;
                self.nodes.truncate(root);
                Err(SyntaxError { problem, offset })
            }
        }
    }

    /// The value that was scanned from this same `text`.
    #[inline]
    pub fn view<'a>(&'a self, text: &'a str, handle: usize) -> Json<'a> {
        Json::first_of(text, &self.nodes[handle..])
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
    }

    /// Makes room for the values that are usual in this many bytes.
    pub fn reserve_for(&mut self, bytes: usize) {
        self.nodes.reserve(bytes.min(64 << 10) / 8);
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    nodes: &'a mut Vec<Node>,
    most_nodes: usize,
}

/// The flags of what was just read.
type Scanned = Result<u8, Problem>;

impl<'a> Scanner<'a> {
    fn document(&mut self, depth: usize) -> Result<(), Problem> {
        self.space();
        self.value(depth)?;
        self.space();
        if self.at == self.text.len() { Ok(()) } else { Err(Problem::Grammar) }
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// A branch, which the processor runs ahead of. Adding the comparison's result would make it wait.
    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        if self.peek() != Some(byte) {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Problem> {
        if self.eat(byte) {
            return Ok(());
        }
        std::hint::cold_path();
        Err(Problem::Grammar)
    }

    #[inline(always)]
    fn space(&mut self) -> u8 {
        let mut flags = 0;
        while matches!(self.peek(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            std::hint::cold_path();
            self.at += 1;
            flags = RESPELT;
        }
        flags
    }

    /// Offsets fit in 32 bits: `scan_wrapped` checked the length.
    #[inline(always)]
    fn push(&mut self, start: usize, first: u8, flags: u8) {
        self.nodes.push(Node { start: start as u32, end: self.at as u32, size: 1, flags, first });
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Scanned {
        if self.nodes.len() >= self.most_nodes {
            return Err(Problem::TooMany);
        }
        let (start, first) = (self.at, self.peek().ok_or(Problem::Grammar)?);
        let flags = match first {
            b'"' => self.string()?,
            b'{' | b'[' => {
                let scanned;
                (self.at, scanned) = Self::nested(self.text, start, self.nodes, self.most_nodes, depth);
                return scanned;
            }
            b't' => self.word("true")?,
            b'f' => self.word("false")?,
            b'n' => self.word("null")?,
            _ => self.number()?,
        };
        self.push(start, first, flags);
        Ok(flags & SPREADS)
    }

    /// The one recursive call. It makes a scanner of its own, which can then live in registers.
    fn nested(text: &str, at: usize, nodes: &mut Vec<Node>, most_nodes: usize, depth: usize) -> (usize, Scanned) {
        let mut scanner = Scanner { text, at, nodes, most_nodes };
        let scanned = scanner.container(depth);
        (scanner.at, scanned)
    }

    #[inline(always)]
    fn container(&mut self, depth: usize) -> Scanned {
        let is_object = self.peek() == Some(b'{');
        let depth = depth.checked_sub(1).ok_or(Problem::TooDeep)?;
        let index = self.nodes.len();
        self.push(self.at, if is_object { b'{' } else { b'[' }, 0);
        self.at += 1;
        let flags = if is_object { self.members(index, depth)? } else { self.items(depth)? };
        let size = (self.nodes.len() - index) as u32;
        self.nodes[index] = Node { end: self.at as u32, size, flags, ..self.nodes[index] };
        Ok(flags & SPREADS)
    }

    #[inline(always)]
    fn items(&mut self, depth: usize) -> Scanned {
        let mut flags = self.space();
        if self.eat(b']') {
            return Ok(flags);
        }
        loop {
            flags |= self.value(depth)? | self.space();
            if !self.eat(b',') {
                return self.expect(b']').map(|()| flags);
            }
            flags |= self.space();
        }
    }

    #[inline(always)]
    fn members(&mut self, object: usize, depth: usize) -> Scanned {
        let mut flags = self.space();
        if self.eat(b'}') {
            return Ok(flags);
        }
        let mut previous = None;
        let mut sorted = true;
        loop {
            let (key, key_flags) = self.key()?;
            sorted &= previous.is_none_or(|(before, before_flags): (&str, u8)| {
                if (before_flags | key_flags) & ESCAPED == 0 {
                    key_order(before, key).is_lt()
                } else {
                    key_order(&unescape(before), &unescape(key)).is_lt()
                }
            });
            previous = Some((key, key_flags));
            flags |= key_flags & SPREADS | self.space();
            self.expect(b':')?;
            flags |= self.space() | self.value(depth)? | self.space();
            if !self.eat(b',') {
                break;
            }
            flags |= self.space();
        }
        self.expect(b'}')?;
        Ok(if sorted { flags } else { flags | unsorted_flags(self.text, &self.nodes[object + 1..]) })
    }

    #[inline(always)]
    fn key(&mut self) -> Result<(&'a str, u8), Problem> {
        let start = self.at;
        if self.peek() != Some(b'"') {
            return Err(Problem::Grammar);
        }
        let flags = self.string()?;
        self.push(start, b'"', flags);
        Ok((&self.text[start + 1..self.at - 1], flags))
    }

    #[inline(always)]
    fn string(&mut self) -> Scanned {
        let (end, flags) = string::scan(self.text.as_bytes(), self.at + 1);
        self.at = end;
        flags.ok_or(Problem::Grammar)
    }

    #[inline(always)]
    fn word(&mut self, word: &str) -> Scanned {
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(Problem::Grammar);
        }
        self.at += word.len();
        Ok(0)
    }

    #[inline(always)]
    fn number(&mut self) -> Scanned {
        let start = self.at;
        let negative = self.eat(b'-');
        let zero = self.eat(b'0');
        let mut digits = if zero { 1 } else { self.digits()? };
        let fraction = self.eat(b'.');
        if fraction {
            digits += self.digits()?;
        }
        let exponent = self.eat(b'e') || self.eat(b'E');
        if exponent {
            let _sign = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        let literal = &self.text[start..self.at];
        // A double gives back any 15 digits as they were, and needs no exponent down to 1e-6.
        let tidy = if fraction {
            !(literal.ends_with('0') || (zero && literal.contains(".000000")))
        } else {
            !(negative && zero)
        };
        if tidy && digits <= 15 && !exponent {
            return Ok(0);
        }
        Ok(match exact_spelling(literal) {
            Some(spelling) if spelling == literal => 0,
            Some(_) => RESPELT,
            None => RESPELT | LOSSY,
        })
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<usize, Problem> {
        let count = self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(Problem::Grammar) } else { Ok(count) }
    }
}

/// The flags of an object whose keys are not in RFC 8785 order.
fn unsorted_flags(text: &str, members: &[Node]) -> u8 {
    let keys = Json::all_of(text, members).step_by(2).filter_map(Json::as_str);
    // Nearly every object is small, and two of its keys rarely share even this fingerprint.
    let mut seen = [false; 256];
    let fingerprint = |key: &str| key.bytes().fold(0u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte));
    let repeats = keys.clone().any(|key| std::mem::replace(&mut seen[usize::from(fingerprint(&key))], true)) && {
        let mut keys: Vec<_> = keys.collect();
        keys.sort_unstable();
        keys.windows(2).any(|pair| pair[0] == pair[1])
    };
    if repeats { RESPELT | LOSSY | REPEATS_KEY | HOLDS_REPEAT } else { RESPELT }
}
