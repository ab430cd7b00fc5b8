//! A context from WGL, on a window that is never shown. It needs no event loop, so any thread can have one.

use std::num::{NonZeroIsize, NonZeroU32};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use glutin::config::ConfigTemplateBuilder;
use glutin::display::{Display, DisplayApiPreference};
use glutin::prelude::*;
use glutin::surface::{SurfaceAttributesBuilder, WindowSurface};
use raw_window_handle::{RawWindowHandle, Win32WindowHandle, WindowsDisplayHandle};
use windows_sys::Win32::Foundation::HWND;
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;
use windows_sys::Win32::UI::WindowsAndMessaging::{
    CS_OWNDC, CreateWindowExW, DefWindowProcW, DestroyWindow, RegisterClassW, WNDCLASSW, WS_POPUP,
};

use super::negotiate::Negotiated;
use super::owned::{Attempt, Context};

struct Window(HWND);

impl Window {
    fn new() -> Attempt<(Self, RawWindowHandle)> {
        let (name, module) = (windows_sys::w!("fragconv"), unsafe { GetModuleHandleW(null()) });
        let class = WNDCLASSW {
            style: CS_OWNDC,
            lpfnWndProc: Some(DefWindowProcW),
            hInstance: module,
            lpszClassName: name,
            ..WNDCLASSW::default()
        };
        // This fails once the class exists, and any other failure shows when the window is made.
        unsafe { RegisterClassW(&class) };
        let window =
            unsafe { CreateWindowExW(0, name, name, WS_POPUP, 0, 0, 1, 1, null_mut(), null_mut(), module, null()) };
        let mut handle =
            Win32WindowHandle::new(NonZeroIsize::new(window as isize).ok_or_else(std::io::Error::last_os_error)?);
        handle.hinstance = NonZeroIsize::new(module as isize);
        Ok((Self(window), handle.into()))
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        unsafe { DestroyWindow(self.0) };
    }
}

pub fn open(es: bool) -> Attempt<Box<dyn Context>> {
    // Drivers are known to fail when several threads choose pixel formats at once.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
    let (window, handle) = Window::new()?;
    let display = unsafe { Display::new(WindowsDisplayHandle::new().into(), DisplayApiPreference::Wgl(Some(handle))) }?;
    let template = ConfigTemplateBuilder::new().with_alpha_size(0).compatible_with_native_window(handle);
    let configs = unsafe { display.find_configs(template.build()) }?;
    let config = configs.min_by_key(|config| !config.hardware_accelerated()).ok_or("it has no configuration")?;
    let mut context = Negotiated::new(&config, es, Some(handle), window)?;
    let smallest = SurfaceAttributesBuilder::<WindowSurface>::new().build(handle, NonZeroU32::MIN, NonZeroU32::MIN);
    context.surface = Some(unsafe { display.create_window_surface(&config, &smallest) }?);
    Ok(Box::new(context))
}
