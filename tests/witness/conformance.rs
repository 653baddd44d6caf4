//! The official MCP conformance suite, against one server with and without the witness before it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::rig::{Log, Running, arguments};
use crate::support::home::{Home, Ran};
use crate::support::project;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[test]
#[ignore = "needs Node 22 and the MCP conformance suite"]
fn the_conformance_suite_gives_the_same_results_through_the_witness() {
    let installed = std::env::var("MCP_CONFORMANCE").expect("MCP_CONFORMANCE is not set: source .ci/tools.sh");
    let home = Home::new();
    let mut node = home.program("node", &[project("tests/witness/conformance.mjs").to_str().unwrap()]);
    let mut server = Server(node.env("MCP_CONFORMANCE", &installed).stdout(Stdio::piped()).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let direct = format!("http://127.0.0.1:{port}/mcp");
    let summary = |url: &str| {
        let mut suite = home.program(&format!("{installed}/node_modules/.bin/conformance"), &["server", "--url", url]);
        Ran::of(&mut suite).exits(0).stdout.split_once("=== SUMMARY ===").unwrap().1.to_owned()
    };

    let without = summary(&direct);
    assert!(without.contains("Total: 40 passed, 0 failed"), "{without}");
    let witness = Running::of(&mut home.command(&arguments(&format!("inventory={direct}"), &[])));
    assert_eq!(summary(&witness.url), without);
    witness.stop().exits(0);

    let log = Log::of(&home);
    assert_eq!(
        log.results().iter().filter(|result| result.reply.clone().present().is_some()).count(),
        log.calls().len()
    );
    assert!(log.calls().iter().any(|call| call.tool == "test_sampling"));
    home.run(&["verify", "log"]).exits(0);
}
