//! A thread that owns a GL context. A context stays on its thread, and a Python object may not.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use pyo3::prelude::*;

use crate::messages::{exception, flush_log, raised};

/// How often a waiting caller looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

/// The process that first used OpenGL. A forked child has the driver's locks, but none of its threads.
static OWNER: OnceLock<u32> = OnceLock::new();

fn is_forked() -> bool {
    *OWNER.get_or_init(std::process::id) != std::process::id()
}

fn refuse_fork() -> PyResult<()> {
    let message = "OpenGL cannot be used after fork. Use multiprocessing's \"spawn\" method, or threads";
    if is_forked() { Err(exception("DriverError", message)) } else { Ok(()) }
}

type Job<'a, S> = Box<dyn FnOnce(&mut Option<S>) + Send + 'a>;

pub struct Worker<S> {
    thread: Option<(Sender<Job<'static, S>>, JoinHandle<()>)>,
    interrupt: Arc<AtomicBool>,
}

impl<S: 'static> Worker<S> {
    /// Starts a thread, on which `open` makes what it owns, given the flag that Ctrl-C sets.
    pub fn start(py: Python, open: impl FnOnce(Arc<AtomicBool>) -> fragconv::Result<S> + Send) -> PyResult<Self> {
        refuse_fork()?;
        let (jobs, queue) = channel::<Job<S>>();
        // As much stack as a main thread has, for the driver's compiler.
        let thread = std::thread::Builder::new().name("fragconv".into()).stack_size(8 << 20).spawn(move || {
            let mut state = None;
            queue.into_iter().for_each(|job| job(&mut state));
        })?;
        let worker = Self { thread: Some((jobs, thread)), interrupt: Arc::default() };
        worker.send(py, |state| open(worker.interrupt.clone()).map(|opened| *state = Some(opened)))?;
        Ok(worker)
    }

    /// Has the thread do `work`, and waits without the GIL.
    pub fn call<T: Send>(&self, py: Python, work: impl FnOnce(&mut S) -> fragconv::Result<T> + Send) -> PyResult<T> {
        self.send(py, |state| work(state.as_mut().expect("it was opened at the start")))
    }

    fn send<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Option<S>) -> fragconv::Result<T> + Send,
    ) -> PyResult<T> {
        refuse_fork()?;
        let ((answer, mut answers), started) = (channel(), &AtomicBool::new(false));
        let job: Job<S> = Box::new(move |state| {
            self.interrupt.store(false, Relaxed);
            started.store(true, Relaxed);
            let _ = answer.send(catch_unwind(AssertUnwindSafe(|| work(state))));
        });
        // SAFETY: the loop below ends only once the job has run or been dropped, so what it borrows outlives it.
        let job = unsafe { std::mem::transmute::<Job<'_, S>, Job<'static, S>>(job) };
        let _ = self.thread.as_ref().expect("only `drop` takes it").0.send(job);
        let mut stopped = None;
        let outcome = loop {
            let waiting = &mut answers;
            let outcome = py.detach(move || waiting.recv_timeout(POLL));
            stopped = stopped.or_else(|| flush_log(py).and_then(|()| py.check_signals()).err());
            match outcome {
                // Until it has started, the flag would stop another thread's job.
                Err(RecvTimeoutError::Timeout) if stopped.is_some() && started.load(Relaxed) => {
                    self.interrupt.store(true, Relaxed)
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break Err(Box::new("its thread has ended") as _),
                Ok(outcome) => break outcome,
            }
        };
        stopped.map_or_else(|| raised(outcome), Err)
    }
}

impl<S> Drop for Worker<S> {
    fn drop(&mut self) {
        match self.thread.take() {
            Some((jobs, thread)) if !is_forked() => {
                drop(jobs);
                let _ = thread.join();
            }
            inherited => std::mem::forget(inherited),
        }
    }
}
