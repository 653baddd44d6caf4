//! Running the real binaries as a user with an empty home folder.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{KEY, codes_of, results};

/// A temporary folder that is both the home and the working folder.
pub struct Home(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `key`, which seals the made-up bundles, and `key.pub`.
    pub fn with_key() -> Self {
        let home = Self::new();
        home.write_key("key");
        home
    }

    /// Saves [`KEY`] under this name, with its public half beside it.
    pub fn write_key(&self, name: &str) {
        self.write(name, KEY.to_openssh().unwrap().as_bytes());
        self.write(&format!("{name}.pub"), KEY.public_line().unwrap());
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Any program, with nothing of the caller's environment but `PATH`.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.root()).stdin(Stdio::null()).env_clear();
        command.env("HOME", self.root()).env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_proofmark"), args)
    }

    pub fn receipt_command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_verify-receipt"), args)
    }

    /// Runs `proofmark`.
    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs `proofmark` with the words of this line.
    pub fn run_line(&self, line: &str) -> Ran {
        self.run(&words(line))
    }

    /// A shell that stops at the first error, with both binaries on its path.
    pub fn shell_command(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_proofmark")).parent().unwrap();
        let mut command = self.program("sh", &["-ec", script]);
        command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        command
    }

    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(&mut self.shell_command(script))
    }
}

/// The arguments in a command line that needs no quotes.
pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program())).into()
    }

    pub fn with_input(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // The program may rightly stop reading early.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The code of every finding in a JSON report, in its order.
    pub fn codes(&self) -> Vec<String> {
        results(&self.json()).iter().flat_map(codes_of).map(str::to_owned).collect()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}
