//! What a host may have used of its context, and the functions for putting that back which glow does not have.
//!
//! This goes by the context's real version. A profile limits what fragconv uses, not what the host does.

use std::ffi::{CStr, CString, c_void};

use glow::HasContext;

use crate::data::caps::Level;

pub type Loader<'a> = dyn FnMut(&CStr) -> *const c_void + 'a;

/// Blending switches and colour masks for each draw buffer.
#[derive(Clone, Copy)]
pub struct IndexedMasks {
    pub is_enabled: unsafe extern "system" fn(u32, u32) -> u8,
    pub enable: unsafe extern "system" fn(u32, u32),
    pub disable: unsafe extern "system" fn(u32, u32),
    pub get: unsafe extern "system" fn(u32, u32, *mut [i32; 4]),
    pub color_mask: unsafe extern "system" fn(u32, u8, u8, u8, u8),
}

/// Blending factors and equations for each draw buffer.
#[derive(Clone, Copy)]
pub struct IndexedBlending {
    pub factors: unsafe extern "system" fn(u32, u32, u32, u32, u32),
    pub equations: unsafe extern "system" fn(u32, u32, u32),
}

/// Several viewports, all of which `glViewport` overwrites, as `glScissor` does their scissor boxes.
#[derive(Clone, Copy)]
pub struct Viewports {
    pub count: u32,
    pub get: unsafe extern "system" fn(u32, u32, *mut [f32; 4]),
    pub set: unsafe extern "system" fn(u32, i32, *const [f32; 4]),
    pub set_boxes: unsafe extern "system" fn(u32, i32, *const [i32; 4]),
}

pub struct Extras {
    pub level: Level,
    /// The fixed-function state of OpenGL 2 is there.
    pub compatibility: bool,
    pub draw_buffers: u32,
    pub clip_distances: u32,
    pub samplers: bool,
    pub query_buffers: bool,
    pub pausable_feedback: bool,
    pub srgb_switch: bool,
    /// The kinds of occlusion query. Only one query can be active among them all.
    pub occlusion_targets: Vec<u32>,
    pub masks: Option<IndexedMasks>,
    pub blending: Option<IndexedBlending>,
    pub viewports: Option<Viewports>,
    pub get_query: Option<unsafe extern "system" fn(u32, u32, *mut i32)>,
    pub clamp_color: Option<unsafe extern "system" fn(u32, u32)>,
    pub pixel_transfer: Option<unsafe extern "system" fn(u32, f32)>,
}

impl Extras {
    /// # Safety
    /// The context must be current, and `loader` must give its functions.
    pub unsafe fn load(gl: &glow::Context, loader: &mut Loader) -> Self {
        const NEVER: (u32, u32) = (u32::MAX, 0);
        let level = Level { es: gl.version().is_embedded, version: (gl.version().major, gl.version().minor) };
        let number = |name| unsafe { gl.get_parameter_i32(name) } as u32;
        // The suffix of a feature's functions, if the feature is there. Loaders return addresses for any name.
        let suffix = |desktop, es, extensions: &[&'static str]| {
            let offered = extensions.iter().find(|name| gl.supported_extensions().contains(&format!("GL_{name}")));
            if level.has(desktop, es) { Some("") } else { offered.map(|name| &name[..3]) }
        };
        let has = |desktop, es, extensions: &[&'static str]| suffix(desktop, es, extensions).is_some();
        let compatibility = !level.es
            && match level.version {
                (3, 0) => number(glow::CONTEXT_FLAGS) & glow::CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT == 0,
                (3, 1) => has(NEVER, NEVER, &["ARB_compatibility"]),
                _ => number(glow::CONTEXT_PROFILE_MASK) & glow::CONTEXT_COMPATIBILITY_PROFILE_BIT != 0,
            };

        let indexed = ["OES_draw_buffers_indexed", "EXT_draw_buffers_indexed"];
        let masks = suffix((3, 0), (3, 2), &indexed).and_then(|suffix| unsafe {
            Some(IndexedMasks {
                is_enabled: function(loader, "glIsEnabledi", suffix)?,
                enable: function(loader, "glEnablei", suffix)?,
                disable: function(loader, "glDisablei", suffix)?,
                get: function(loader, "glGetIntegeri_v", "")?,
                color_mask: function(loader, "glColorMaski", suffix)?,
            })
        });
        let blending = suffix((4, 0), (3, 2), &["ARB_draw_buffers_blend", indexed[0], indexed[1]]);
        let blending = blending.and_then(|suffix| unsafe {
            Some(IndexedBlending {
                factors: function(loader, "glBlendFuncSeparatei", suffix)?,
                equations: function(loader, "glBlendEquationSeparatei", suffix)?,
            })
        });
        let viewports = has((4, 1), NEVER, &["ARB_viewport_array", "OES_viewport_array"]);
        let viewports = viewports.then_some(if level.es { "OES" } else { "" }).and_then(|suffix| unsafe {
            Some(Viewports {
                count: number(glow::MAX_VIEWPORTS),
                get: function(loader, "glGetFloati_v", suffix)?,
                set: function(loader, "glViewportArrayv", suffix)?,
                set_boxes: function(loader, "glScissorArrayv", suffix)?,
            })
        });
        let occlusion_targets = [
            (glow::SAMPLES_PASSED, !level.es),
            (glow::ANY_SAMPLES_PASSED, has((3, 3), (3, 0), &["ARB_occlusion_query2"])),
            (glow::ANY_SAMPLES_PASSED_CONSERVATIVE, has((4, 3), (3, 0), &["ARB_ES3_compatibility"])),
        ];
        Self {
            level,
            compatibility,
            draw_buffers: number(glow::MAX_DRAW_BUFFERS),
            clip_distances: match has((3, 0), NEVER, &["EXT_clip_cull_distance"]) {
                true => number(glow::MAX_CLIP_DISTANCES),
                false => 0,
            },
            samplers: has((3, 3), (3, 0), &["ARB_sampler_objects"]),
            query_buffers: has((4, 4), NEVER, &["ARB_query_buffer_object"]),
            pausable_feedback: has((4, 0), (3, 0), &["ARB_transform_feedback2"]),
            srgb_switch: has((3, 0), NEVER, &["EXT_sRGB_write_control"]),
            occlusion_targets: occlusion_targets.iter().filter(|(_, there)| *there).map(|&(name, _)| name).collect(),
            masks,
            blending,
            viewports,
            get_query: unsafe { function(loader, "glGetQueryiv", "") },
            clamp_color: unsafe { function(loader, "glClampColor", "") }.filter(|_| !level.es),
            pixel_transfer: unsafe { function(loader, "glPixelTransferf", "") }.filter(|_| compatibility),
        }
    }
}

/// # Safety
/// `F` must be the type of a pointer to the function of that name.
pub unsafe fn function<F>(loader: &mut Loader, name: &str, suffix: &str) -> Option<F> {
    let address = loader(&CString::new([name, suffix].concat()).ok()?);
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}
