//! Holding back an MCP upgrade that gives the same replies and does something else.
//!
//! `cargo run --example upgrade` tells the story, and fails if it does not unfold as told.
//! `cargo run --example upgrade -- serve VERSION PORT` only runs the inventory, to try the commands by hand.
//!
//! `jobs.jsonl` was recorded from a TrueForge 0.1.4 server that ran six jobs on version 1 of this
//! inventory. The model and the approvals were scripted.

#[path = "../common/mod.rs"]
mod common;
mod inventory;

use std::net::TcpListener;
use std::process::ExitCode;

use common::{Folder, Result, heading, http};
use inventory::Inventory;
use serde_json::json;

fn main() -> ExitCode {
    common::main(|| match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => story(),
        [serve, version, port] if serve == "serve" => serve_alone(version, port),
        _ => Err("give no arguments, or: serve VERSION PORT".into()),
    })
}

fn story() -> Result {
    let folder = prepare()?;
    let (old, new) = (http::start(inventory(1))?, http::start(inventory(2))?);
    let replay = |server: &str, output: &str| {
        let probe = format!("--probe stock={server}/state");
        let line = format!(
            "proofmark replay jobs.jsonl --trust trusted --key key --to {server}/mcp {probe} --yes -o {output}"
        );
        folder.run(&line, 0, &["Sent 6 calls; 0 errors"])
    };
    let terms = "--trust trusted --policy policy.toml";

    heading("1. An agent reserved stock for six orders on version 1, and each write was approved.");
    folder.run("proofmark verify jobs.jsonl --trust trusted", 0, &["PASS"])?;

    heading("2. Send the same six calls to both versions, reading the stock after each.");
    replay(&old, "v1.jsonl")?;
    replay(&new, "v2.jsonl")?;

    heading(
        "3. Six equal replies. But version 2 took the cheaper yoghurt, not the lot that expires first: the release is held.",
    );
    let found = ["Calls that agree: 6 of 6", "state-differs", r#"was "yoghurt-early" and is "yoghurt-late""#];
    folder.run(&format!("proofmark compare v1.jsonl v2.jsonl {terms} --html held.html"), 1, &found)?;

    heading("4. Repair version 2 by setting its lot order, put its stock back, and replay again.");
    let repair = json!({"name": "set_lot_order", "arguments": {"order": "first-to-expire"}});
    post(
        &format!("{new}/admin"),
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": repair}).to_string(),
    )?;
    post(&format!("{new}/reset"), String::new())?;
    replay(&new, "repaired.jsonl")?;

    heading("5. Six of six agree, and so does the stock: the release may go.");
    let outputs = "--html released.html --receipt release.json --key key";
    let agreed = ["Calls that agree: 6 of 6", "Readings that agree: 7 of 7"];
    folder.run(&format!("proofmark compare v1.jsonl repaired.jsonl {terms} {outputs}"), 0, &agreed)?;

    heading("6. The release pipeline takes nobody's word for it, and compares the bundles again.");
    folder.run(&format!("verify-receipt release.json {terms}"), 0, &agreed)?;

    println!("\nThe bundles, the receipt and the pages are in {}", folder.0.display());
    Ok(())
}

fn prepare() -> Result<Folder> {
    let folder = Folder::new("upgrade-story")?;
    std::fs::write(folder.path("jobs.jsonl"), include_bytes!("jobs.jsonl"))?;
    std::fs::write(folder.path("policy.toml"), include_bytes!("policy.toml"))?;
    let key = folder.key("key", "example-pipeline")?;
    std::fs::write(folder.path("trusted"), format!("{}{}\n", include_str!("jobs.pub"), key.public_line()?))?;
    Ok(folder)
}

fn inventory(version: u8) -> impl http::Respond {
    let mut inventory = Inventory::new(version);
    move |method: &str, path: &str, body: &[u8]| inventory.respond(method, path, body)
}

fn serve_alone(version: &str, port: &str) -> Result {
    let (Ok(version @ (1 | 2)), Ok(port)) = (version.parse(), port.parse::<u16>()) else {
        return Err("the version is 1 or 2, and the port a number".into());
    };
    let listener = TcpListener::bind(("127.0.0.1", port))?;
    eprintln!(
        "Version {version} is at http://{}: MCP at /mcp and /admin, GET /state and /settings, POST /reset.",
        listener.local_addr()?
    );
    http::serve(&listener, inventory(version));
    Ok(())
}

fn post(address: &str, body: String) -> Result {
    println!("\nPOST {address} {body}");
    let client =
        reqwest::blocking::ClientBuilder::from(proofmark::internals::trueforge::http_client(&address.parse()?))
            .build()?;
    println!("{}", client.post(address).body(body).send()?.error_for_status()?.text()?);
    Ok(())
}
