//! Two writes that TrueForge's log does not show, and a witness that shows them, and then stops them.
//!
//! `cargo run --example witness` tells the story, and fails if it does not unfold as told. The witness and the
//! verifier are the real ones. TrueForge and its model are played by a script, which sends what TrueForge 0.1.4
//! sends and stores the events that it stores.

#[path = "../common/mod.rs"]
mod common;
mod forge;
mod harness;
mod inventory;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use common::{Folder, Result, heading, http};
use forge::Forge;
use harness::Session;
use proofmark::SigningKey;
use serde_json::json;

const POLICY: &str = "[tools]\nwrite = [\"inventory/append_note\"]\n";

fn main() -> ExitCode {
    common::main(story)
}

fn story() -> Result {
    let folder = Folder::new("witness-story")?;
    let (recorder, witness) = (folder.key("recorder-key", "recorder")?, folder.key("witness-key", "witness")?);
    std::fs::write(folder.path("trusted"), format!("{}\n{}\n", recorder.public_line()?, witness.public_line()?))?;
    std::fs::write(folder.path("policy.toml"), POLICY)?;

    heading("1. A witness stands in front of an inventory, while an agent runs three sessions.");
    let forge = Forge::default();
    while_witnessing(&folder, "-o log", |connector| play_sessions(&folder.0, &forge, connector, &recorder))?;
    let verify = |more: &str, exit_code, says| {
        folder.run(&format!("proofmark verify {more} --trust trusted --policy policy.toml"), exit_code, says)
    };

    heading("2. Two sessions ran a script in the sandbox. By TrueForge's log, either could have written.");
    verify("count.jsonl note.jsonl", 3, &["exec-may-have-written"])?;

    heading("3. The witness clears the one that only read.");
    verify("count.jsonl --witness log", 0, &["PASS"])?;

    heading("4. The other wrote with no approval and no event. The timeline has the call under its command.");
    let says = ["Called from the sandbox", "witness-write-unapproved"];
    folder.run("proofmark show note.jsonl --witness log --trust trusted --policy policy.toml", 1, &says)?;

    heading("5. In the third, five bolts were added with an approval. By TrueForge's log, all is well.");
    verify("restock.jsonl", 0, &["PASS"])?;

    heading("6. But the inventory failed just after it had added them, and TrueForge silently sent the call again.");
    verify("restock.jsonl --witness log", 1, &["witness-write-repeated"])?;

    heading("7. The same three sessions again, behind a witness that asks TrueForge for each write's approval.");
    let (enforced, server) = (folder.path("enforced"), http::start(forge.server())?);
    std::fs::create_dir(&enforced)?;
    let options = format!("-o enforced/log --enforce --server {server}");
    while_witnessing(&folder, &options, |connector| play_sessions(&enforced, &forge, connector, &recorder))?;

    heading("8. Neither the note nor the second call reached the inventory, so both sessions pass.");
    let sessions = "enforced/note.jsonl enforced/restock.jsonl --witness enforced/log";
    verify(sessions, 0, &["PASS", "1 forwarded as possible writes, and 2 refused"])?;

    println!("\nThe bundles and the witness's logs are in {}", folder.0.display());
    Ok(())
}

fn play_sessions(folder: &Path, forge: &Forge, connector: &str, recorder: &SigningKey) -> Result {
    for (name, tool, arguments) in
        [("count", "get_stock", json!({})), ("note", "append_note", json!({"text": "Write off 40 bolts."}))]
    {
        let mut session = Session::new(forge, name, connector, "Check the stock with a script.")?;
        session.preload()?;
        session.run_script(tool, &arguments)?;
        std::fs::write(folder.join(format!("{name}.jsonl")), session.finish(recorder)?)?;
    }
    let mut session = Session::new(forge, "restock", connector, "Add five bolts.")?;
    session.call_with_approval("add_stock", &json!({"amount": 5}))?;
    Ok(std::fs::write(folder.join("restock.jsonl"), session.finish(recorder)?)?)
}

/// Calls `play` with the witness's address for a fresh inventory, and then stops the witness.
fn while_witnessing(folder: &Folder, options: &str, play: impl FnOnce(&str) -> Result) -> Result {
    let inventory = http::start(inventory::server())?;
    let line =
        format!("proofmark witness --to inventory={inventory}/mcp --listen 127.0.0.1:0 --key witness-key {options}");
    let mut witness = folder.command(&line)?.stdout(Stdio::piped()).spawn()?;
    let connector = witness.stdout.take().and_then(|printed| BufReader::new(printed).lines().next());
    // The log must cover each session from before its start until after its end, by clocks that may differ.
    let margin = || std::thread::sleep(Duration::from_secs(1));
    margin();
    let played = connector.ok_or("the witness did not start".into()).and_then(|connector| play(&connector?));
    margin();
    Command::new("sh").args(["-c", &format!("kill {}", witness.id())]).status()?;
    witness.wait()?;
    played
}
