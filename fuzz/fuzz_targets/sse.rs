//! The SSE parser: where the stream is cut into reads changes nothing.
#![no_main]

use std::io::BufReader;

use proofmark::internals::import::frames;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let read =
        |size| frames(BufReader::with_capacity(size, stream)).map_while(Result::ok).map(|frame| (frame.id, frame.data));
    assert!(read(1).eq(read(8192)));
});
