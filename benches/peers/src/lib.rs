//! What the peers' drivers share. Each takes `record EVENTS FOLDER` or `verify FOLDER`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

pub type Outcome = Result<(), Box<dyn std::error::Error>>;
pub type Lines = io::Lines<BufReader<File>>;

/// A benchmark needs no secret.
pub const SEED: [u8; 32] = [7; 32];

pub fn lines(path: impl AsRef<Path>) -> io::Result<Lines> {
    Ok(BufReader::with_capacity(256 << 10, File::open(path)?).lines())
}

pub fn run(record: fn(Lines, &Path) -> Outcome, verify: fn(&Path) -> Outcome) -> Outcome {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [verb, events, folder] if verb == "record" => {
            std::fs::create_dir(folder)?;
            record(lines(events)?, folder.as_ref())
        }
        [verb, folder] if verb == "verify" => verify(folder.as_ref()),
        _ => Err("usage: record EVENTS FOLDER | verify FOLDER".into()),
    }
}
