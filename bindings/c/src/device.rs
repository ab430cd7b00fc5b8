use std::ffi::{c_char, c_void};

use fragconv::{Device, DeviceOptions};

use crate::pointers::{Bound, hand_out, take_back};
use crate::status::{FragconvStatus, invalid};

/// An OpenGL context: fragconv's own, or yours.
pub struct FragconvDevice(pub Bound<Device>);

/// Returns the address of the OpenGL function of this name, or null.
pub type FragconvLoader = Option<unsafe extern "C" fn(name: *const c_char, user: *mut c_void) -> *mut c_void>;

/// Opens a context that needs no display, on real hardware if there is any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_device_open(device: *mut *mut FragconvDevice) -> FragconvStatus {
    unsafe { hand_out(device, || Ok(FragconvDevice(Bound::new(Device::open()?)))) }
}

/// Works in your context, which must be current now and in each later call, and must outlive the device and its
/// sessions. Every call leaves your GL state as it found it. `user` is passed to `loader`, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_device_from_loader(
    loader: FragconvLoader,
    user: *mut c_void,
    device: *mut *mut FragconvDevice,
) -> FragconvStatus {
    unsafe {
        hand_out(device, || {
            let loader = loader.ok_or_else(|| invalid("the loader is null".into()))?;
            let device = Device::from_loader(|name| loader(name.as_ptr(), user), &DeviceOptions::new())?;
            Ok(FragconvDevice(Bound::new(device)))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_device_free(device: *mut FragconvDevice) -> FragconvStatus {
    unsafe { take_back(device, |device| device.0.get().map(drop)) }
}
