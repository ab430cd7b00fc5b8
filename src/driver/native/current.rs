//! Which context is current on this thread, whoever made it.
//!
//! OpenGL itself cannot tell, so the window system's library is asked. Only libraries that the process has already
//! loaded are: one that is not loaded has no context.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

type Handle = *mut c_void;

#[derive(Clone, Copy)]
enum Api {
    Egl,
    Glx,
    Wgl,
    Cgl,
}

const LIBRARIES: &[(Api, &str)] = if cfg!(windows) {
    &[(Api::Egl, "libEGL.dll"), (Api::Wgl, "opengl32.dll")]
} else if cfg!(target_os = "macos") {
    &[(Api::Cgl, "/System/Library/Frameworks/OpenGL.framework/OpenGL")]
} else {
    &[(Api::Egl, "libEGL.so.1"), (Api::Egl, "libEGL.so"), (Api::Glx, "libGLX.so.0"), (Api::Glx, "libGL.so.1")]
};

const EGL_DRAW: i32 = 0x3059;
const EGL_READ: i32 = 0x305A;

/// Calls a function of a library by name. Returns `None` from the caller if there is no such function.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {
        unsafe {
            let name = concat!(stringify!($name), "\0").as_bytes();
            $library.get::<unsafe extern "system" fn($($kind),*) -> $result>(name).ok()?($($argument),*)
        }
    };
}

fn loaded(name: &str) -> Option<Library> {
    #[cfg(unix)]
    let library = unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    #[cfg(windows)]
    let library = libloading::os::windows::Library::open_already_loaded(name);
    library.ok().map(Library::from)
}

fn current_context(api: Api, library: &Library) -> Option<Handle> {
    let context = match api {
        Api::Egl => call!(library, eglGetCurrentContext() -> Handle),
        Api::Glx => call!(library, glXGetCurrentContext() -> Handle),
        Api::Wgl => call!(library, wglGetCurrentContext() -> Handle),
        Api::Cgl => call!(library, CGLGetCurrentContext() -> Handle),
    };
    (!context.is_null()).then_some(context)
}

/// A context that was found current.
pub struct Found {
    api: Api,
    library: Library,
    context: Handle,
    /// What it was current on: the display, and the surfaces that it draws to and reads from.
    place: [Handle; 3],
}

impl Found {
    pub fn on_this_thread() -> Option<Self> {
        LIBRARIES.iter().find_map(|&(api, name)| {
            let library = loaded(name)?;
            let context = current_context(api, &library)?;
            let place = match api {
                Api::Egl => [
                    call!(library, eglGetCurrentDisplay() -> Handle),
                    call!(library, eglGetCurrentSurface(EGL_DRAW => i32) -> Handle),
                    call!(library, eglGetCurrentSurface(EGL_READ => i32) -> Handle),
                ],
                Api::Glx => [
                    call!(library, glXGetCurrentDisplay() -> Handle),
                    call!(library, glXGetCurrentDrawable() -> Handle),
                    call!(library, glXGetCurrentReadDrawable() -> Handle),
                ],
                Api::Wgl => [call!(library, wglGetCurrentDC() -> Handle), null_mut(), null_mut()],
                Api::Cgl => [null_mut(); 3],
            };
            Some(Self { api, library, context, place })
        })
    }

    pub fn is_current(&self) -> bool {
        current_context(self.api, &self.library) == Some(self.context)
    }

    /// The address of an OpenGL function, or null.
    pub fn address(&self, name: &CStr) -> *const c_void {
        let from_driver = || {
            let address = match self.api {
                Api::Egl => call!(self.library, eglGetProcAddress(name.as_ptr() => *const c_char) -> *const c_void),
                Api::Glx => call!(self.library, glXGetProcAddressARB(name.as_ptr() => *const c_char) -> *const c_void),
                Api::Wgl => call!(self.library, wglGetProcAddress(name.as_ptr() => *const c_char) -> *const c_void),
                Api::Cgl => null(),
            };
            (!address.is_null()).then_some(address)
        };
        let exported = || unsafe { self.library.get::<*const c_void>(name.to_bytes_with_nul()) }.ok().map(|at| *at);
        from_driver().or_else(exported).unwrap_or(null())
    }

    fn make_current(&self, context: Handle, [display, draw, read]: [Handle; 3]) -> Option<()> {
        let library = &self.library;
        let made = match self.api {
            Api::Egl => {
                call!(library, eglMakeCurrent(display => Handle, draw => Handle, read => Handle, context => Handle) -> i32)
            }
            Api::Glx => {
                call!(library, glXMakeContextCurrent(display => Handle, draw => Handle, read => Handle, context => Handle) -> i32)
            }
            Api::Wgl => call!(library, wglMakeCurrent(display => Handle, context => Handle) -> i32),
            Api::Cgl => i32::from(call!(library, CGLSetCurrentContext(context => Handle) -> i32) == 0),
        };
        (made != 0).then_some(())
    }

    /// EGL and GLX each refuse to make a context current while the other has one.
    fn release(&self) {
        self.make_current(null_mut(), [self.place[0], null_mut(), null_mut()]);
    }
}

/// The context that had to make way for one of ours. It is current again once this is dropped.
#[derive(Default)]
#[must_use]
pub struct Displaced(Option<Found>);

impl Displaced {
    /// Leaves the thread without a context.
    pub fn take_current() -> Self {
        Self(Found::on_this_thread().inspect(Found::release))
    }
}

impl Drop for Displaced {
    fn drop(&mut self) {
        let Some(found) = &self.0 else { return };
        Found::on_this_thread().inspect(Found::release);
        if found.make_current(found.context, found.place).is_none() {
            log::debug!("the context that was current before is gone");
        }
    }
}
