//! A GPU, or a software renderer standing in for one.

use std::rc::Rc;

use crate::data::error::Result;
use crate::data::options::{Assume, Engine, Profile};
use crate::data::policy::Policy;
use crate::driver::Gl;
use crate::run::trials::Findings;

/// An OpenGL context. Clones share it, and it closes when the last clone and the last session on it are dropped.
///
/// A context belongs to one thread, so a device cannot be sent to another. Open one in each.
///
/// ```
/// let device = fragconv::Device::open()?;
/// println!("{} ({})", device.info().renderer, device.info().level);
/// # Ok::<(), fragconv::Error>(())
/// ```
///
/// ```compile_fail,E0277
/// let device = fragconv::Device::open().unwrap();
/// std::thread::spawn(move || device.info());
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Device({}, {})", gl.caps.renderer, gl.caps.level)]
pub struct Device {
    pub(crate) gl: Rc<Gl>,
}

/// Which device to open, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct DeviceOptions {
    index: Option<usize>,
    profile: Option<Profile>,
    assume: Option<Assume>,
}

impl DeviceOptions {
    /// The defaults: real hardware if there is any, with all that it offers.
    pub fn new() -> Self {
        Self::default()
    }

    /// The device with this index, which is below [`Device::count`].
    pub fn index(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }

    /// Acts as the weakest driver of a level.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile: Some(profile), ..self }
    }

    /// Shapes the work for this kind of driver, whatever the renderer is.
    pub fn assume(self, assume: Assume) -> Self {
        Self { assume: Some(assume), ..self }
    }
}

/// What a device is and what fragconv uses of it. Under a [`Profile`], the limits are the profile's.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// `GL_RENDERER`.
    pub renderer: String,
    /// `GL_VENDOR`.
    pub vendor: String,
    /// `GL_VERSION`.
    pub version: String,
    /// The level in use, such as `OpenGL ES 3.0`.
    pub level: String,
    /// What follows `#version` in the shaders.
    pub glsl: String,
    /// How the context was made.
    pub context: String,
    /// Whether the driver runs shaders on the CPU.
    pub software: bool,
    /// The longest side of a texture.
    pub texture_size: usize,
    /// The most layers of an array texture.
    pub array_layers: usize,
    /// How many textures one draw writes at most.
    pub draw_buffers: usize,
    /// The optional features in use: `float32-targets`, `float-blending`, `uniform-blocks`, `rectangle-textures`,
    /// `program-binaries`, `debug-output` and `compute`.
    pub features: Vec<String>,
    /// What the driver claims but failed at when it was tried, each with what is done instead.
    pub workarounds: Vec<String>,
    /// Why nothing can be run on this device, if it failed at something that has no workaround.
    pub defect: Option<String>,
    /// The kind of driver that the work is shaped for.
    pub shaped_for: String,
}

#[cfg(not(target_family = "wasm"))]
impl Device {
    /// Opens a context that needs no display, on real hardware if there is any.
    ///
    /// If another context is current on this thread, it is current again after each call.
    ///
    /// # Errors
    /// If no driver offers OpenGL 3.0 or ES 3.0. The message lists what was tried and what to install.
    pub fn open() -> Result<Self> {
        Self::open_with(&DeviceOptions::new())
    }

    /// As [`Device::open`], with a choice of device and profile.
    ///
    /// # Errors
    /// Also if there is no such device, or it is below the profile's level.
    pub fn open_with(options: &DeviceOptions) -> Result<Self> {
        crate::driver::open(options.index, options.profile).and_then(|gl| Self::tried(gl, options))
    }

    /// Works in the context that is current, which a host program owns, given the host's [`glow`] context.
    ///
    /// Whatever state the host has set, results are right, and each call leaves that state as it found it. A call
    /// that is made while another context is current returns an error, and what is dropped then stays in the host's
    /// context until that closes. Of `options`, the index does not count.
    ///
    /// # Safety
    /// `context` must hold the functions of the context that is current on this thread. That context must outlive
    /// the device and all that is made from it, and the host must leave alone the GL objects that it did not create.
    ///
    /// # Errors
    /// If no context is current, or it is older than OpenGL 3.0 or ES 3.0, or than the profile's level.
    #[allow(unsafe_code, reason = "it passes the caller's promise on")]
    pub unsafe fn from_glow(context: std::sync::Arc<glow::Context>, options: &DeviceOptions) -> Result<Self> {
        unsafe { Gl::from_glow(context, options.profile) }.and_then(|gl| Self::tried(gl, options))
    }

    /// As [`Device::from_glow`], given a function that finds OpenGL's by name, such as `eglGetProcAddress`,
    /// `glfwGetProcAddress` or `SDL_GL_GetProcAddress`.
    ///
    /// # Safety
    /// As [`Device::from_glow`], and `loader` must return the address of the function that is named, or null if the
    /// driver has none. A context that is not EGL's, GLX's, WGL's or CGL's must also be current whenever the device
    /// or anything made from it is used or dropped, since that cannot be checked.
    ///
    /// # Errors
    /// As [`Device::from_glow`].
    #[allow(unsafe_code, reason = "it passes the caller's promise on")]
    pub unsafe fn from_loader(
        mut loader: impl FnMut(&std::ffi::CStr) -> *const std::ffi::c_void,
        options: &DeviceOptions,
    ) -> Result<Self> {
        unsafe { Gl::from_loader(&mut loader, options.profile) }.and_then(|gl| Self::tried(gl, options))
    }

    /// How many devices there are to try.
    pub fn count() -> usize {
        crate::driver::device_count()
    }
}

impl Device {
    /// Works in a WebGL 2 context, whose state is the device's whenever `page` is not waiting.
    ///
    /// # Errors
    /// If the context is lost, or cannot draw to floats.
    #[cfg(target_family = "wasm")]
    #[doc(hidden)]
    pub fn in_page(
        context: web_sys::WebGl2RenderingContext,
        page: impl crate::driver::Page + 'static,
        options: &DeviceOptions,
    ) -> Result<Self> {
        Gl::in_page(context, Box::new(page), options.profile).and_then(|gl| Self::tried(gl, options))
    }

    fn tried(mut gl: Rc<Gl>, options: &DeviceOptions) -> Result<Self> {
        let findings = Findings::of(&gl, options.assume != Some(Assume::Gpu))?;
        let unshared = Rc::get_mut(&mut gl).expect("the trials keep no object");
        findings.apply(unshared);
        match options.assume {
            Some(Assume::Gpu) => unshared.caps.policy = Policy::GPU,
            Some(Assume::Software) if !unshared.caps.software => unshared.caps.policy = Policy::SOFTWARE,
            Some(Assume::Software) | None => {}
        }
        Ok(Self { gl })
    }

    /// The driver's names and limits.
    pub fn info(&self) -> DeviceInfo {
        let caps = &self.gl.caps;
        let features = [
            ("float32-targets", caps.float_targets),
            ("float-blending", caps.float_blending),
            ("uniform-blocks", caps.block_bytes > 0),
            ("rectangle-textures", caps.rectangle_textures),
            ("program-binaries", caps.program_binaries),
            ("debug-output", caps.debug_output),
            ("compute", caps.level.has_compute()),
        ];
        DeviceInfo {
            renderer: caps.renderer.clone(),
            vendor: self.gl.vendor.clone(),
            version: self.gl.version.clone(),
            level: caps.level.to_string(),
            glsl: caps.level.glsl().to_owned(),
            context: self.gl.origin().to_owned(),
            software: caps.software,
            texture_size: caps.texture_size,
            array_layers: caps.array_layers,
            draw_buffers: caps.draw_buffers,
            features: features.iter().filter(|(_, offered)| *offered).map(|(name, _)| (*name).to_owned()).collect(),
            workarounds: self.gl.workarounds.clone(),
            defect: self.gl.defect.map(str::to_owned),
            shaped_for: caps.policy.name.to_owned(),
        }
    }

    /// Checks that an engine can run here.
    ///
    /// # Errors
    /// With the reason, if it cannot.
    pub fn supports(&self, engine: Engine) -> Result<()> {
        self.gl.caps.supports(engine)
    }

    /// How many GL objects fragconv holds on this device.
    #[doc(hidden)]
    pub fn live_objects(&self) -> usize {
        self.gl.live_objects()
    }
}
