//! Child processes that cannot outlive the test, with their output kept.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::{LazyLock, mpsc};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::scratch::read_lossy;
use crate::{eventually, eventually_ok, program, scratch, write_file};

const LINES_SHOWN: usize = 60;

type SpawnRequest = (Command, mpsc::Sender<io::Result<Child>>);

/// The parent-death signal fires when the parent *thread* ends, so one lasting thread starts every child.
static SPAWNER: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<SpawnRequest>();
    thread::spawn(move || {
        for (mut command, reply) in requests {
            let _ = reply.send(command.spawn());
        }
    });
    sender
});

/// Ways to run a [`Command`] under the harness.
pub trait Run {
    /// Starts it with `input` on standard input, and leaves it running.
    fn start_with_input(&mut self, input: &[u8]) -> Process;

    /// Starts it and leaves it running.
    fn start(&mut self) -> Process {
        self.start_with_input(b"")
    }

    /// Runs it to its end.
    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.start().wait()
    }
}

impl Run for Command {
    fn start_with_input(&mut self, input: &[u8]) -> Process {
        let files = scratch();
        let create = |name| File::create(files.path().join(name)).expect("create a log file");
        let mut command = Command::new(program("setpriv"));
        command
            .args(["--pdeathsig", "KILL", "--"])
            .arg(self.get_program())
            .args(self.get_args());
        command.stdin(
            File::open(write_file(files.path().join("stdin"), input)).expect("open the input"),
        );
        command.stdout(create("stdout")).stderr(create("stderr"));
        for (name, value) in self.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = self.get_current_dir() {
            command.current_dir(folder);
        }

        let file_name = Path::new(self.get_program()).file_name().into_iter();
        let words: Vec<_> = file_name
            .chain(self.get_args())
            .map(|word| word.to_string_lossy())
            .collect();
        let name = words.join(" ");
        let (reply, spawned) = mpsc::channel();
        SPAWNER.send((command, reply)).unwrap();
        let child = spawned
            .recv()
            .unwrap()
            .unwrap_or_else(|error| panic!("cannot start `{name}`: {error}"));
        Process { name, child, files }
    }
}

/// A running program. Dropping it kills it, and prints the end of its output if the test is failing.
#[must_use = "the process is killed when this is dropped"]
pub struct Process {
    name: String,
    child: Child,
    files: TempDir,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        read_lossy(&self.files.path().join("stdout"))
    }

    pub fn stderr(&self) -> String {
        read_lossy(&self.files.path().join("stderr"))
    }

    /// Returns all that it has written so far: standard output, then standard error.
    pub fn log(&self) -> String {
        self.stdout() + &self.stderr()
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask for a child's status")
    }

    pub fn is_running(&mut self) -> bool {
        self.exit_status().is_none()
    }

    /// Polls as [`eventually_ok`] does, but fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until<T, E: Display>(
        &mut self,
        what: &str,
        mut probe: impl FnMut() -> Result<T, E>,
    ) -> T {
        let result = eventually_ok(what, || match (self.exit_status(), probe()) {
            (Some(status), Err(_)) => Ok(Err(status)),
            (_, probed) => probed.map(Ok),
        });
        match result {
            Ok(value) => value,
            Err(status) => panic!(
                "`{}` ended ({status}) while the test waited for {what}",
                self.name
            ),
        }
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        let files = ["stdout", "stderr"].map(|name| self.files.path().join(name));
        self.wait_until(&format!("{text:?} in the log"), || {
            files
                .iter()
                .any(|file| read_lossy(file).contains(text))
                .then_some(())
                .ok_or("it is not there")
        });
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        let status = eventually(&format!("`{}` to end", self.name), || self.exit_status());
        Outcome {
            name: self.name.clone(),
            code: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once a child is reaped, its id may be another process's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).expect("signal a child");
        }
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(&mut self) -> Outcome {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
            eprintln!(
                "---- the last output of `{}`\n{}",
                self.name,
                tail.join("\n")
            );
        }
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    name: String,
    /// The exit code, which is `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Returns its standard output if it succeeded, and otherwise all of its output.
    pub fn result(self) -> Result<String, String> {
        match self.code {
            Some(0) => Ok(self.stdout),
            code => Err(format!(
                "`{}` ended with {code:?}:\n{}{}",
                self.name, self.stdout, self.stderr
            )),
        }
    }

    /// Asserts that it succeeded, and returns its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        match self.result() {
            Ok(stdout) => stdout,
            Err(message) => panic!("{message}"),
        }
    }
}
