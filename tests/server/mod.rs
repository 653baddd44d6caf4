//! `record` and `verify --live`, against loopback servers that behave and misbehave.

mod connecting;
mod faults;
mod live;

use std::process::Command;

use crate::support::captures::Capture;
use crate::support::home::Home;

const BUNDLE: &str = "out/bundle.jsonl";

/// A home with a key and an empty `out` folder.
fn home() -> Home {
    let home = Home::new();
    home.run(&["keygen"]).exits(0);
    std::fs::create_dir(home.path("out")).unwrap();
    home
}

fn recording(home: &Home, capture: &Capture, server: &str) -> Command {
    home.command(&["record", &capture.session, "--server", server, "-o", BUNDLE, "--force"])
}
