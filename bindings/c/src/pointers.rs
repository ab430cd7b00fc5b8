//! Checks what can be checked of C's pointers. Each must be null, or valid as the header says.

use std::ffi::{CStr, c_char};
use std::thread::ThreadId;

use crate::status::{Failure, FragconvStatus, Result, guarded, invalid};

fn null(what: &str) -> Failure {
    invalid(format!("{what} is null"))
}

pub unsafe fn given<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

pub unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Result<&'a str> {
    unsafe { given(pointer, what).map(|_| CStr::from_ptr(pointer)) }?
        .to_str()
        .map_err(|_| invalid(format!("{what} is not UTF-8")))
}

/// An empty list may be null.
fn start_of<T>(pointer: *const T, count: usize, what: &str) -> Result<*const T> {
    match count {
        0 => Ok(std::ptr::dangling()),
        _ if pointer.is_null() => Err(null(what)),
        _ if !pointer.is_aligned() || count > isize::MAX as usize / size_of::<T>() => {
            Err(invalid(format!("{what} is not aligned, or cannot hold {count} entries")))
        }
        _ => Ok(pointer),
    }
}

pub unsafe fn list<'a, T>(pointer: *const T, count: usize, what: &str) -> Result<&'a [T]> {
    Ok(unsafe { std::slice::from_raw_parts(start_of(pointer, count, what)?, count) })
}

pub unsafe fn room<'a, T>(pointer: *mut T, count: usize, what: &str) -> Result<&'a mut [T]> {
    Ok(unsafe { std::slice::from_raw_parts_mut(start_of(pointer, count, what)?.cast_mut(), count) })
}

pub unsafe fn store<T>(pointer: *mut T, value: T, what: &str) -> Result<()> {
    start_of(pointer, 1, what).map(|_| unsafe { pointer.write(value) })
}

/// The body of a function that makes a handle.
pub unsafe fn hand_out<T>(handle: *mut *mut T, make: impl FnOnce() -> Result<T>) -> FragconvStatus {
    let what = "the place for the handle";
    guarded(|| unsafe {
        store(handle, std::ptr::null_mut(), what)?;
        store(handle, Box::into_raw(Box::new(make()?)), what)
    })
}

/// A value that only the thread that made it may touch.
pub struct Bound<T> {
    thread: ThreadId,
    value: std::cell::UnsafeCell<T>,
}

impl<T> Bound<T> {
    pub fn new(value: T) -> Self {
        Self { thread: std::thread::current().id(), value: value.into() }
    }

    /// No two results may be alive at once.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn get(&self) -> Result<&mut T> {
        if self.thread != std::thread::current().id() {
            return Err(Failure(FragconvStatus::WrongThread, "this handle was made on another thread".into()));
        }
        Ok(unsafe { &mut *self.value.get() })
    }
}

/// The body of a function that frees a handle, if `check` allows that.
pub unsafe fn take_back<T>(handle: *mut T, check: impl FnOnce(&T) -> Result<()>) -> FragconvStatus {
    guarded(|| unsafe {
        handle.as_ref().map(check).transpose().map(|checked| drop(checked.map(|()| Box::from_raw(handle))))
    })
}
