//! Signing through `ssh-agent`, so that no private key need lie on disk.
//!
//! A message is a 32-bit length, a type and a body (draft-ietf-sshm-ssh-agent). Two requests are used:
//!
//! ```text
//! 11                        →  12  count, then a key and a comment for each
//! 13  key, data, flags      →  14  signature
//! ```

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ssh_key::{PublicKey, Signature};

use crate::error::{Context, Error, Result};
use crate::trust::SigningKey;

const LIST_KEYS: u8 = 11;
const KEYS: u8 = 12;
const SIGN: u8 = 13;
const SIGNATURE: u8 = 14;

/// Without this flag, an RSA key signs with SHA-1.
const RSA_SHA2_512: u32 = 4;

/// The limit of OpenSSH's own agent.
const MESSAGE_BYTES: u32 = 256 << 10;

/// The key in the agent that `SSH_AUTH_SOCK` names. Fails at once if the agent lacks it.
pub fn key(public: PublicKey) -> Result<SigningKey> {
    let socket = std::env::var_os("SSH_AUTH_SOCK").filter(|socket| !socket.is_empty()).map(PathBuf::from);
    let socket = socket.ok_or_else(|| {
        Error::new("this is a public key, and SSH_AUTH_SOCK names no ssh-agent to sign with it")
            .hint("start ssh-agent and `ssh-add` the key, or name the private key: the file without .pub")
    })?;
    let blob = public.to_bytes().context("cannot encode the key")?;
    let keys = ask(&socket, &[LIST_KEYS], KEYS)?.unwrap_or_default();
    let mut rest = keys.get(4..).unwrap_or_default();
    if !std::iter::from_fn(|| take_string(&mut rest)).step_by(2).any(|held| held == blob) {
        return Err(Error::new("ssh-agent does not hold this key").hint("add it with `ssh-add`, or unlock the agent"));
    }
    let flags = if public.key_data().is_rsa() { RSA_SHA2_512 } else { 0 };
    SigningKey::held_elsewhere(public, move |data| {
        let request = [&[SIGN][..], &string(&blob), &string(data), &flags.to_be_bytes()].concat();
        let reply = ask(&socket, &request, SIGNATURE)?.ok_or_else(|| {
            Error::new("ssh-agent refused to sign")
                .hint("confirm or touch the key when asked, and check with `ssh-add -l` that the agent still holds it")
        })?;
        Signature::try_from(take_string(&mut reply.as_slice()).unwrap_or_default())
            .context("ssh-agent gave no signature")
    })
}

/// The body of the reply, or `None` if it is not of the type `wanted`. Each request has a connection
/// of its own, so a recorder outlives a restart of the agent.
fn ask(socket: &Path, request: &[u8], wanted: u8) -> Result<Option<Vec<u8>>> {
    let exchange = || {
        let mut agent = connect(socket)?;
        agent.write_all(&string(request))?;
        let mut length = [0; 4];
        agent.read_exact(&mut length)?;
        let mut reply = Vec::new();
        agent.take(u32::from_be_bytes(length).min(MESSAGE_BYTES).into()).read_to_end(&mut reply)?;
        io::Result::Ok(reply)
    };
    let reply = exchange().context(format_args!("cannot reach ssh-agent at {}", socket.display()))?;
    Ok(reply.strip_prefix(&[wanted]).map(Vec::from))
}

#[cfg(unix)]
fn connect(socket: &Path) -> io::Result<impl Read + Write> {
    let agent = std::os::unix::net::UnixStream::connect(socket)?;
    // Long enough for a person to find their security key.
    agent.set_read_timeout(Some(std::time::Duration::from_secs(300)))?;
    Ok(agent)
}

/// On Windows the agent is behind a named pipe.
#[cfg(not(unix))]
fn connect(socket: &Path) -> io::Result<impl Read + Write> {
    std::fs::File::options().read(true).write(true).open(socket)
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_be_bytes(), bytes].concat()
}

fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (string, rest) = rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
    *bytes = rest;
    Some(string)
}
