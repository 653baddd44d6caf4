//! The digests of many short texts, two at a time.
//!
//! Each block of SHA-256 waits for the one before, which leaves the processor's hash unit idle for part of the time.
//! Taking blocks from two texts in turn fills that time, and is about 1.4 times as fast.

use sha2::block_api::compress256;

use super::digest::Digest;

type Block = [u8; 64];

/// FIPS 180-4, section 5.3.3.
const INITIAL_STATE: [u32; 8] =
    [0x6a09_e667, 0xbb67_ae85, 0x3c6e_f372, 0xa54f_f53a, 0x510e_527f, 0x9b05_688c, 0x1f83_d9ab, 0x5be0_cd19];

/// A batch of this many stays in the first-level cache.
const BATCH_TEXTS: usize = 128;

/// A longer text would have no partner for most of its blocks.
const LONG_BYTES: usize = 32 << 10;

impl Digest {
    /// [`Digest::of`] each text.
    pub(crate) fn of_each(texts: &[&[u8]]) -> Vec<Self> {
        let mut digests = Vec::with_capacity(texts.len());
        for texts in texts.chunk_by(|one, next| one.len().max(next.len()) < LONG_BYTES) {
            for batch in texts.chunks(BATCH_TEXTS) {
                match batch {
                    [only] => digests.push(Self::of(only)),
                    _ => digests.extend(final_states(batch).into_iter().map(digest_of_state)),
                }
            }
        }
        digests
    }
}

fn final_states(texts: &[&[u8]]) -> Vec<[u32; 8]> {
    let mut tails = vec![[[0; 64]; 2]; texts.len()];
    // Each block, with the number of its text.
    let mut blocks = Vec::with_capacity(texts.iter().map(|text| text.len() / 64 + 2).sum());
    for (number, (text, tail)) in texts.iter().zip(&mut tails).enumerate() {
        blocks.extend(text.as_chunks().0.iter().chain(padded_end(text, tail)).map(|block| (number, block)));
    }
    let middle_text = blocks.get(blocks.len() / 2).map_or(0, |(number, _)| *number);
    let (left, right) = blocks.split_at(blocks.partition_point(|(number, _)| *number < middle_text));
    let mut states = vec![INITIAL_STATE; texts.len()];
    for turn in 0..left.len().max(right.len()) {
        for lane in [left, right] {
            if let Some(&(number, block)) = lane.get(turn) {
                compress256(&mut states[number], std::slice::from_ref(block));
            }
        }
    }
    states
}

/// What follows a text's whole blocks: its last bytes, a one bit, zeros, and its length in bits (section 5.1.1).
fn padded_end<'t>(text: &[u8], zeroed: &'t mut [Block; 2]) -> &'t [Block] {
    let rest = text.as_chunks::<64>().1;
    let length = (8 * text.len() as u64).to_be_bytes();
    let blocks = &mut zeroed[..(rest.len() + 1 + length.len()).div_ceil(64)];
    let bytes = blocks.as_flattened_mut();
    bytes[..rest.len()].copy_from_slice(rest);
    bytes[rest.len()] = 0x80;
    let length_at = bytes.len() - length.len();
    bytes[length_at..].copy_from_slice(&length);
    blocks
}

fn digest_of_state(state: [u32; 8]) -> Digest {
    let mut digest = [0; 32];
    digest.copy_from_slice(state.map(u32::to_be_bytes).as_flattened());
    Digest(digest)
}

#[cfg(test)]
mod tests {
    use super::{Digest, LONG_BYTES};

    #[test]
    fn each_digest_is_the_librarys() {
        let bytes: Vec<u8> = (0..=250).cycle().take(2 * LONG_BYTES).collect();
        let lengths = (0..300).chain([LONG_BYTES - 1, 3, LONG_BYTES, LONG_BYTES + 1, 0, 5000, 64]);
        let texts: Vec<_> = lengths.enumerate().map(|(start, length)| &bytes[start..start + length]).collect();
        for start in (0..3).chain(295..=texts.len()) {
            let texts = &texts[start..];
            assert_eq!(Digest::of_each(texts), texts.iter().map(Digest::of).collect::<Vec<_>>(), "from {start}");
        }
    }
}
