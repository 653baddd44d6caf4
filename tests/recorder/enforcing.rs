//! The witness's gate, on each generation of the server.

use serde_json::json;

use crate::recorder::site::GATED;
use crate::recorder::stand_in::{GENERATIONS, StandIn};
use crate::support::home::Home;
use crate::support::session::allow;
use crate::witness::rig::{McpServer, Running};

#[test]
fn a_write_goes_through_once_and_only_after_its_allow() {
    for version in GENERATIONS {
        let ((forge, site), home, server) = (StandIn::playing(version), Home::new(), McpServer::start());
        let witness = Running::start(&home, &server, &["--enforce", "--server", &forge.stub.url()]);
        let write = || witness.call("set_stock", json!({"sku": "bolt", "quantity": 55})).1;
        let session = site.session(&GATED);
        site.ask(&session, "set bolt 55");
        assert!(write().contains("nobody has approved"), "{version}");

        // The server as it is when it sends the call.
        let mut held = forge.forge();
        let answer = allow(held.latest(&session).1[1]["tool_calls"][0]["id"].as_str().unwrap());
        if held.pauses() {
            held.event(&session, answer);
            held.set_status(&session, "turn.update", "running");
        } else {
            held.begin(&session, &json!({"input": [answer]}));
        }
        drop(held);
        assert!(!write().contains("Refused"), "{version}");
        assert!(write().contains("already ran"), "{version}");
        assert_eq!(server.calls().len(), 1, "{version}");
    }
}
