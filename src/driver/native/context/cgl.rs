//! A context from macOS's CGL. glutin's goes through AppKit, and so waits for the main thread; CGL itself works on any.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use super::owned::{Attempt, Context};

type Handle = *mut c_void;

const ALLOW_OFFLINE_RENDERERS: i32 = 96;
const OPENGL_PROFILE: i32 = 99;
/// The newest core profile that the renderer has, from 3.2 to 4.1.
const CORE: i32 = 0x3200;

#[link(name = "OpenGL", kind = "framework")]
unsafe extern "C" {
    fn CGLChoosePixelFormat(attributes: *const i32, format: *mut Handle, screens: *mut i32) -> i32;
    fn CGLReleasePixelFormat(format: Handle);
    fn CGLCreateContext(format: Handle, shared: Handle, context: *mut Handle) -> i32;
    fn CGLReleaseContext(context: Handle);
    fn CGLSetCurrentContext(context: Handle) -> i32;
    fn CGLGetCurrentContext() -> Handle;
}

struct Cgl(Handle);

fn checked(code: i32) -> Attempt<()> {
    if code == 0 { Ok(()) } else { Err(format!("CGL's error {code}").into()) }
}

/// There is no OpenGL ES to prefer.
pub fn open(_es: bool) -> Attempt<Box<dyn Context>> {
    let (attributes, mut format, mut context) =
        ([OPENGL_PROFILE, CORE, ALLOW_OFFLINE_RENDERERS, 0], null_mut(), null_mut());
    checked(unsafe { CGLChoosePixelFormat(attributes.as_ptr(), &mut format, &mut 0) })?;
    if format.is_null() {
        return Err("it has no configuration".into());
    }
    let code = unsafe { CGLCreateContext(format, null_mut(), &mut context) };
    unsafe { CGLReleasePixelFormat(format) };
    checked(code)?;
    Ok(Box::new(Cgl(context)))
}

impl Context for Cgl {
    fn is_current(&self) -> bool {
        unsafe { CGLGetCurrentContext() == self.0 }
    }

    fn make_current(&self) -> Attempt<()> {
        checked(unsafe { CGLSetCurrentContext(self.0) })
    }

    fn address(&self, name: &CStr) -> *const c_void {
        // The framework is linked, and exports every function.
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
    }
}

impl Drop for Cgl {
    fn drop(&mut self) {
        if self.is_current() {
            unsafe { CGLSetCurrentContext(null_mut()) };
        }
        unsafe { CGLReleaseContext(self.0) }
    }
}
