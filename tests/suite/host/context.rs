//! A context that plays the host, and the means to run a test on a driver of a given version.

use std::ffi::{CStr, c_void};
use std::process::Command;
use std::sync::Arc;

use fragconv::glow::{self, HasContext};
use fragconv::{Device, DeviceOptions, HostTexture};
use glutin::api::egl;
use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, Version};
use glutin::prelude::*;

/// Names the level in a process that was started to have it.
const LEVEL: &str = "FRAGCONV_TEST_HOST_LEVEL";

/// Runs `body` in a process of its own, in which Mesa stops at `level`: a version, and then `core`, `compat` or `es`.
pub fn alone_on(level: &str, body: impl FnOnce(&Host)) {
    let (version, kind) = level.split_once(' ').unwrap();
    if let Ok(wanted) = std::env::var(LEVEL) {
        if wanted == level {
            let host = Host::open_kind(kind);
            let real = host.gl.version();
            assert_eq!((format!("{}.{}", real.major, real.minor), real.is_embedded), (version.into(), kind == "es"));
            body(&host);
        }
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(LEVEL, level);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("MESA_") || name == "GALLIUM_DRIVER") {
        child.env_remove(name);
    }
    let newer = "-GL_ARB_compute_shader -GL_ARB_uniform_buffer_object -GL_ARB_explicit_attrib_location -GL_ARB_sync \
        -GL_ARB_ES3_compatibility -GL_ARB_viewport_array -GL_ARB_draw_buffers_blend -GL_ARB_transform_feedback2";
    match (version, kind) {
        (_, "es") => child
            .env("MESA_GLES_VERSION_OVERRIDE", version)
            .env("MESA_EXTENSION_OVERRIDE", "-GL_ARB_ES3_1_compatibility -GL_ARB_ES3_2_compatibility"),
        ("3.0", _) => child
            .envs([("MESA_GL_VERSION_OVERRIDE", "3.0"), ("MESA_GLSL_VERSION_OVERRIDE", "130")])
            .env("MESA_EXTENSION_OVERRIDE", newer),
        _ => child
            .env("MESA_GL_VERSION_OVERRIDE", format!("{version}{}", if kind == "compat" { "COMPAT" } else { "" }))
            .env("MESA_GLSL_VERSION_OVERRIDE", format!("{}0", version.replace('.', ""))),
    };
    // In a cache that levels shared, a shader that is too new for one would seem to compile. llvmpipe 22 also
    // crashes on cached code of another vector width.
    let width = std::env::var("LP_NATIVE_VECTOR_WIDTH").unwrap_or_default();
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mesa-{version}-{kind}{width}"));
    let output = child.env("MESA_SHADER_CACHE_DIR", cache).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "on {level}: {said}");
    print!("{}", String::from_utf8_lossy(&output.stderr));
}

pub struct Host {
    pub gl: Arc<glow::Context>,
    pub context: egl::context::PossiblyCurrentContext,
    display: egl::display::Display,
}

impl Host {
    pub fn open_kind(kind: &str) -> Self {
        let devices = egl::device::Device::query_devices().unwrap();
        let device = devices.max_by_key(|device| device.extensions().contains("EGL_MESA_device_software")).unwrap();
        let template =
            ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).with_api(Api::empty());
        let attributes = ContextAttributesBuilder::new();
        let attributes = match kind {
            "es" => attributes.with_context_api(ContextApi::Gles(Some(Version::new(3, 0)))),
            "core" => attributes.with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3)))),
            _ => attributes
                .with_profile(GlProfile::Compatibility)
                .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 0)))),
        };
        unsafe {
            let display = egl::display::Display::with_device(&device, None).unwrap();
            let config = display.find_configs(template.build()).unwrap().next().unwrap();
            let context = display.create_context(&config, &attributes.build(None)).unwrap();
            let context = context.make_current_surfaceless().unwrap();
            let gl = Arc::new(glow::Context::from_loader_function_cstr(|name| display.get_proc_address(name)));
            Self { gl, context, display }
        }
    }

    pub fn address(&self, name: &CStr) -> *const c_void {
        self.display.get_proc_address(name)
    }

    pub fn device(&self) -> Device {
        unsafe { Device::from_glow(self.gl.clone(), &DeviceOptions::new()) }.unwrap()
    }

    /// A texture with the default filter, which wants the mipmaps that it does not have. `texels` are RGBA.
    pub fn texture(&self, target: u32, format: u32, [width, height]: [usize; 2], texels: Option<&[f32]>) -> Texture {
        let bytes: Vec<_> = texels.iter().copied().flatten().map(|value| (value * 255.0).round() as u8).collect();
        let (scalar, data) = match format {
            glow::RGBA8 => (glow::UNSIGNED_BYTE, texels.map(|_| &bytes[..])),
            _ => (glow::FLOAT, texels.map(bytemuck::cast_slice)),
        };
        unsafe {
            let (name, data) = (self.gl.create_texture().unwrap(), glow::PixelUnpackData::Slice(data));
            self.gl.bind_texture(target, Some(name));
            self.gl.tex_image_2d(target, 0, format as i32, width as i32, height as i32, 0, glow::RGBA, scalar, data);
            self.gl.bind_texture(target, None);
            Texture { name, target, format, width, height }
        }
    }

    /// The RGBA texels, from row 0 on.
    pub fn read(&self, texture: &Texture) -> Vec<f32> {
        let (gl, count) = (&self.gl, 4 * texture.width * texture.height);
        let (mut floats, mut bytes) = (vec![0.0; count], vec![0u8; count]);
        let (scalar, room) = match texture.format {
            glow::RGBA8 => (glow::UNSIGNED_BYTE, &mut bytes[..]),
            _ => (glow::FLOAT, bytemuck::cast_slice_mut(&mut floats)),
        };
        unsafe {
            let framebuffer = gl.create_framebuffer().unwrap();
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
            gl.framebuffer_texture_2d(
                glow::FRAMEBUFFER,
                glow::COLOR_ATTACHMENT0,
                texture.target,
                Some(texture.name),
                0,
            );
            let room = glow::PixelPackData::Slice(Some(room));
            gl.read_pixels(0, 0, texture.width as i32, texture.height as i32, glow::RGBA, scalar, room);
            gl.delete_framebuffer(framebuffer);
            assert_eq!(gl.get_error(), glow::NO_ERROR);
        }
        floats.iter().zip(bytes).map(|(float, byte)| float + f32::from(byte) / 255.0).collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.context.make_not_current_in_place().unwrap();
    }
}

pub struct Texture {
    pub name: glow::Texture,
    pub target: u32,
    format: u32,
    width: usize,
    height: usize,
}

impl Texture {
    pub fn described(&self) -> HostTexture {
        let describe = if self.target == glow::TEXTURE_2D { HostTexture::new } else { HostTexture::rectangle };
        describe(self.name.0.get(), self.width, self.height)
    }
}
