//! `decide` and `record --follow` against a real TrueForge, on this machine and with no login.
//!
//! ```text
//! TRUEFORGE_BASE_URL=http://localhost:8790 TRUEFORGE_RESTART='systemctl restart trueforge' cargo test --test live
//! ```
//!
//! It stores a model provider `scripted` and a connector `inventory` there, so use a scratch server.
//! The restart command must return only once the server answers again.
#![cfg(test)]

mod recorder {
    pub mod flows;
    pub mod site;
    pub mod world;
}
mod support;

use recorder::{flows, site, world};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}"))
}

/// One test, since both flows store their connector under one name.
#[test]
fn deciding_and_following_work_on_a_real_server() {
    let restart = variable("TRUEFORGE_RESTART");
    let site = site::Site::at(&variable("TRUEFORGE_BASE_URL"), world::World::start());
    flows::deny_then_allow(&site);
    flows::follow_through_change_restart_and_deletion(&site, || {
        assert!(std::process::Command::new("sh").args(["-c", &restart]).status().unwrap().success());
    });
}
