//! Signals and resource limits, which would otherwise end the command with no message and no cleaning up.

use std::sync::OnceLock;

use libc::{SIG_IGN, c_int, sighandler_t};

/// What to say, and what to do, when memory has run out.
static LAST_WORDS: OnceLock<(String, fn())> = OnceLock::new();

/// Call it before there is a second thread. `clean_up` may run in a signal handler.
pub fn prepare_for_limits(clean_up: fn()) {
    // SAFETY: ignoring a signal runs no code. Past `ulimit -f`, a write then fails as on a full disk.
    unsafe { libc::signal(libc::SIGXFSZ, SIG_IGN) };
    let Some((flag, bytes)) = memory_limit() else { return };
    // glibc reserves 64 MB for each thread's arena, and a driver starts dozens of threads.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no other thread is allocating.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    let message = format!(
        "error: crashed, most likely out of memory: `ulimit {flag}` allows {} MB, and a driver reserves far more than \
         it uses. Raise the limit, or try --engine cpu\n",
        bytes / 1_000_000
    );
    LAST_WORDS.get_or_init(|| (message, clean_up));
    // Mesa and LLVM crash or abort where an allocation fails, and Rust aborts.
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT] {
        handle(signal, out_of_memory);
    }
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(words) if words.starts_with("failed to spawn thread") => out_of_memory(0),
        _ => usual(panic),
    }));
}

fn memory_limit() -> Option<(&'static str, libc::rlim_t)> {
    let limit = |(flag, resource)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it writes one `rlimit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some((flag, limit.rlim_cur))
    };
    [("-v", libc::RLIMIT_AS), ("-d", libc::RLIMIT_DATA)].into_iter().filter_map(limit).min_by_key(|limit| limit.1)
}

extern "C" fn out_of_memory(_: c_int) {
    if let Some((message, clean_up)) = LAST_WORDS.get() {
        // SAFETY: it reads the message's bytes, and takes no lock.
        unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
        clean_up();
    }
    // SAFETY: `_exit` takes any status.
    unsafe { libc::_exit(1) }
}

/// Has `install` set a handler for SIGINT, SIGTERM and SIGHUP, and leads the other signals that end a process to it.
pub fn widen_interrupt(install: impl FnOnce()) {
    extern "C" fn terminate(_: c_int) {
        // SAFETY: `raise` may be called in a handler.
        unsafe { libc::raise(libc::SIGTERM) };
    }
    // SAFETY: as for SIGXFSZ.
    let ignore_hangup = || unsafe { libc::signal(libc::SIGHUP, SIG_IGN) };
    let under_nohup = ignore_hangup() == SIG_IGN;
    install();
    if under_nohup {
        ignore_hangup();
    }
    for signal in [libc::SIGQUIT, libc::SIGXCPU, libc::SIGALRM, libc::SIGUSR1, libc::SIGUSR2] {
        handle(signal, terminate);
    }
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: zeroes are a valid `sigaction`, and the handlers here neither allocate nor wait for a lock.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as sighandler_t;
        action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}
