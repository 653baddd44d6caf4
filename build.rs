//! Links the release programs on Linux so that they are smaller and start sooner. They work the same without this.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

fn main() {
    println!("cargo::rerun-if-changed=link/startup.ld");
    let is = |name, value| env::var(name).is_ok_and(|set| set == value);
    if !(is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_FEATURE_CLI", "1")) {
        return;
    }
    let layout = format!("-T{}/link/startup.ld", env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    // No linker takes every option: GNU ld cannot merge identical functions, and mold reads no such script.
    for option in ["-Wl,--icf=all", &layout] {
        if linker_takes(option) == Some(true) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
}

/// Links an empty program as Cargo would, with `option` added.
fn linker_takes(option: &str) -> Option<bool> {
    let source = Path::new(&env::var_os("OUT_DIR")?).join("empty.rs");
    std::fs::write(&source, "fn main() {}").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(source.with_extension("")).arg("--target").arg(env::var_os("TARGET")?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Some(rustc.arg(format!("-Clink-arg={option}")).stderr(Stdio::null()).status().ok()?.success())
}
