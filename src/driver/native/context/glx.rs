//! A context from GLX, on a window that is never shown. It needs no event loop, so any thread can have one.

use std::ffi::{c_int, c_void};
use std::num::NonZeroU32;
use std::ptr::NonNull;
use std::sync::{Mutex, OnceLock, PoisonError};

use glutin::config::ConfigTemplateBuilder;
use glutin::display::{Display, DisplayApiPreference};
use glutin::platform::x11::X11GlConfigExt;
use glutin::prelude::*;
use glutin::surface::{SurfaceAttributesBuilder, WindowSurface};
use raw_window_handle::{XlibDisplayHandle, XlibWindowHandle};
use x11_dl::xlib::{self, Xlib};

use super::negotiate::Negotiated;
use super::owned::{Attempt, Context};

type ErrorHook = Box<dyn Fn(*mut c_void, *mut c_void) -> bool + Send + Sync>;

/// glutin's, through which it learns that a version was refused.
static HOOK: OnceLock<ErrorHook> = OnceLock::new();

/// A connection to the X server, and the window on it once there is one.
struct Connection {
    xlib: &'static Xlib,
    display: NonNull<xlib::Display>,
    window: Option<(xlib::Window, xlib::Colormap)>,
}

/// A connection is opened once and never closed: drivers keep state for it that they cannot all let go of.
fn connect() -> Attempt<Connection> {
    static SHARED: OnceLock<Result<(Xlib, usize), String>> = OnceLock::new();
    let (xlib, address) = SHARED
        .get_or_init(|| {
            let xlib = Xlib::open().map_err(|cause| cause.to_string())?;
            unsafe { (xlib.XInitThreads)() };
            let address = unsafe { (xlib.XOpenDisplay)(std::ptr::null()) }.expose_provenance();
            Ok((xlib, address))
        })
        .as_ref()
        .map_err(String::clone)?;
    let display = NonNull::new(std::ptr::with_exposed_provenance_mut(*address)).ok_or("there is no X display")?;
    Ok(Connection { xlib, display, window: None })
}

pub fn open(es: bool) -> Attempt<Box<dyn Context>> {
    unsafe extern "C" fn on_error(display: *mut xlib::Display, event: *mut xlib::XErrorEvent) -> c_int {
        HOOK.get().map_or(0, |hook| hook(display.cast(), event.cast()).into())
    }
    // Xlib has one handler for the process, and by default it exits. Ours stands in while versions are tried.
    static HANDLER: Mutex<()> = Mutex::new(());
    if std::env::var_os("DISPLAY").is_none() {
        return Err("DISPLAY is not set".into());
    }
    let _ours = HANDLER.lock().unwrap_or_else(PoisonError::into_inner);
    let connection @ Connection { xlib, display, .. } = connect()?;
    let theirs = unsafe { (xlib.XSetErrorHandler)(Some(on_error)) };
    let context = on_connection(connection, es);
    unsafe {
        (xlib.XSync)(display.as_ptr(), xlib::False);
        (xlib.XSetErrorHandler)(theirs);
    }
    context
}

fn on_connection(mut connection: Connection, es: bool) -> Attempt<Box<dyn Context>> {
    let (xlib, raw) = (connection.xlib, connection.display.as_ptr());
    let screen = unsafe { (xlib.XDefaultScreen)(raw) };
    let handle = XlibDisplayHandle::new(Some(connection.display.cast()), screen);
    let display =
        unsafe { Display::new(handle.into(), DisplayApiPreference::Glx(Box::new(|hook| _ = HOOK.set(hook)))) }?;
    let mut configs = unsafe { display.find_configs(ConfigTemplateBuilder::new().with_alpha_size(0).build()) }?;
    let (visual, config) =
        configs.find_map(|config| Some((config.x11_visual()?, config))).ok_or("it has no configuration")?;
    let window = unsafe {
        let visual = visual.into_raw().cast::<xlib::XVisualInfo>();
        let (root, xlib::XVisualInfo { visual: kind, depth, .. }) = ((xlib.XRootWindow)(raw, screen), *visual);
        (xlib.XFree)(visual.cast_mut().cast());
        let colormap = (xlib.XCreateColormap)(raw, root, kind, xlib::AllocNone);
        let mut attributes = xlib::XSetWindowAttributes { colormap, ..std::mem::zeroed() };
        let (class, given) = (xlib::InputOutput as u32, xlib::CWColormap | xlib::CWBorderPixel);
        let window = (xlib.XCreateWindow)(raw, root, 0, 0, 1, 1, 0, depth, class, kind, given, &mut attributes);
        connection.window = Some((window, colormap));
        XlibWindowHandle::new(window).into()
    };
    let mut context = Negotiated::new(&config, es, Some(window), connection)?;
    let smallest = SurfaceAttributesBuilder::<WindowSurface>::new().build(window, NonZeroU32::MIN, NonZeroU32::MIN);
    context.surface = Some(unsafe { display.create_window_surface(&config, &smallest) }?);
    Ok(Box::new(context))
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some((window, colormap)) = self.window {
            unsafe {
                (self.xlib.XDestroyWindow)(self.display.as_ptr(), window);
                (self.xlib.XFreeColormap)(self.display.as_ptr(), colormap);
            }
        }
    }
}
