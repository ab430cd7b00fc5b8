//! What crosses the boundary in place of a `Result` or a panic.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fragconv::ErrorKind;

/// How a call ended. Later releases may add errors.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub enum FragconvStatus {
    Ok = 0,
    /// A pointer is null, or a model, a size or a name is malformed or does not fit the others.
    Invalid = 1,
    /// A file could not be read.
    Io = 2,
    /// The request is sound, but fragconv or this driver cannot run it.
    Unsupported = 3,
    /// Something is past a stated limit.
    TooLarge = 4,
    /// No OpenGL context could be opened.
    NoDriver = 5,
    /// The driver refused a shader.
    Compile = 6,
    OutOfMemory = 7,
    /// The driver reported an error, lost the context or dropped a draw.
    Driver = 8,
    /// A value did not fit its storage.
    Numeric = 9,
    /// The handle belongs to another thread.
    WrongThread = 10,
    /// A fault in fragconv.
    Internal = 11,
}

pub struct Failure(pub FragconvStatus, pub String);

pub type Result<T> = std::result::Result<T, Failure>;

pub fn invalid(message: String) -> Failure {
    Failure(FragconvStatus::Invalid, message)
}

impl From<fragconv::Error> for Failure {
    fn from(error: fragconv::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => FragconvStatus::Invalid,
            ErrorKind::Io => FragconvStatus::Io,
            ErrorKind::Unsupported => FragconvStatus::Unsupported,
            ErrorKind::TooLarge => FragconvStatus::TooLarge,
            ErrorKind::NoDriver => FragconvStatus::NoDriver,
            ErrorKind::Compile => FragconvStatus::Compile,
            ErrorKind::OutOfMemory => FragconvStatus::OutOfMemory,
            ErrorKind::Driver => FragconvStatus::Driver,
            ErrorKind::Numeric => FragconvStatus::Numeric,
            _ => FragconvStatus::Internal,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// The body of every function that can fail.
pub fn guarded(body: impl FnOnce() -> Result<()>) -> FragconvStatus {
    let panicked = |_| Err(Failure(FragconvStatus::Internal, "this is a fault in fragconv; see stderr".into()));
    let Err(Failure(status, message)) = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) else {
        return FragconvStatus::Ok;
    };
    // While a thread ends, its storage may be gone.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    status
}

/// Why this thread's last failed call failed, in UTF-8. The text is fragconv's, and lasts until the next failure.
#[unsafe(no_mangle)]
pub extern "C" fn fragconv_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
