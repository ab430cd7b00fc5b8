//! Child processes that never outlive the command.

use std::io;
use std::process::{self, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

static RUNNING: Mutex<Vec<process::Child>> = Mutex::new(Vec::new());

/// A running process and its pipes. Dropping it kills the process.
pub struct Child {
    id: u32,
    pub stdin: Option<process::ChildStdin>,
    pub stdout: Option<process::ChildStdout>,
    pub stderr: Option<process::ChildStderr>,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // Ctrl-C is to reach us alone. A child that got it too would look as if it had failed, or finished.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        // The lock is held from before the process exists, so that an interrupt cannot miss it.
        let mut running = running();
        let mut child = command.spawn()?;
        let pipes = Self {
            id: child.id(),
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
        };
        running.push(child);
        Ok(pipes)
    }

    /// Closes its input, and waits for its end.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        // A wait that blocked would hold the lock that an interrupt needs.
        loop {
            let status = running().iter_mut().find(|child| child.id() == self.id).map(process::Child::try_wait);
            match status.ok_or(io::ErrorKind::Interrupted)?? {
                Some(status) => return Ok(status),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        running().extract_if(.., |child| child.id() == self.id).for_each(|mut child| stop(&mut child));
    }
}

/// For an interrupt. No other child can start while the result is held.
#[must_use]
pub fn stop_all() -> impl Sized {
    let mut running = running();
    running.iter_mut().for_each(stop);
    running
}

fn stop(child: &mut process::Child) {
    // Either fails only if it has gone already.
    let _ = child.kill().and_then(|()| child.wait());
}

fn running() -> MutexGuard<'static, Vec<process::Child>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}
