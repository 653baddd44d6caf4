//! A server that the operator's command starts, with one message on each line of its input and output.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::{Incoming, McpAnswer, McpFailure, McpTransport, Outgoing, REPLY_BYTES, too_long};
use crate::error::{Context, Error, Result};
use crate::probe::shell;

/// How long a server gets to end once its input is closed.
const GRACE: Duration = Duration::from_secs(3);

/// A pipe can block for ever, so each has a thread that can be left behind.
pub struct Process {
    child: Child,
    input: Option<Sender<String>>,
    output: Receiver<Vec<u8>>,
}

impl Process {
    pub fn start(command: &str) -> Result<Self> {
        let mut command = shell(command);
        // In a group of its own, a Ctrl-C does not kill it in the middle of a write.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start it")?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| Error::new("it has no pipes"))?;
        let ((input, to_write), (read, output)) = (mpsc::channel::<String>(), mpsc::sync_channel(16));
        std::thread::spawn(move || to_write.iter().try_for_each(|line| stdin.write_all((line + "\n").as_bytes())));
        std::thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            loop {
                let mut line = Vec::new();
                let length = stdout.by_ref().take(REPLY_BYTES as u64 + 1).read_until(b'\n', &mut line);
                if !matches!(length, Ok(1..)) || read.send(line).is_err() {
                    return;
                }
            }
        });
        Ok(Self { child, input: Some(input), output })
    }

    /// A server that has gone is noticed by its output.
    fn write(&self, line: String) {
        self.input.iter().for_each(|input| drop(input.send(line.clone())));
    }

    fn wait(&mut self, longest: Duration) -> Option<std::process::ExitStatus> {
        let deadline = Instant::now() + longest;
        loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(5)),
                status => return status.ok().flatten(),
            }
        }
    }
}

impl McpTransport for Process {
    fn send(&mut self, message: &Outgoing, deadline: Instant) -> Result<Option<McpAnswer>, McpFailure> {
        self.write(message.text.clone());
        let Some(awaited) = message.id else { return Ok(None) };
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let line = match self.output.recv_timeout(left) {
                Ok(line) if line.len() > REPLY_BYTES => return Err(too_long().into()),
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => {
                    let end = self
                        .wait(GRACE)
                        .map_or("closed its output".to_owned(), |status| format!("ended with {status}"));
                    return Err(Error::new(format_args!("it {end}")).into());
                }
            };
            // Servers and their launchers do print banners there, although they should not.
            if !line.trim_ascii_start().starts_with(b"{") {
                continue;
            }
            match Incoming::read(str::from_utf8(&line).context("its answer is not UTF-8")?, awaited)? {
                Incoming::Response(answer) => return Ok(Some(answer)),
                Incoming::Request(reply) => self.write(reply),
                Incoming::Other => {}
            }
        }
        Err(McpFailure::TimedOut)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.input = None;
        if self.wait(GRACE).is_some() {
            return;
        }
        // The shell may have started the server as a child of its own.
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::KILL,
        );
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}
