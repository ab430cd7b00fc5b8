//! Asks a context what it offers. `run/trials.rs` then finds out how much of that is true.

use glow::HasContext;

use super::IN_BROWSER;
use crate::data::caps::{Caps, Counts, Level};
use crate::data::error::{Result, ensure};
use crate::data::policy::Policy;

const UNMASKED_RENDERER: u32 = 0x9246;
const SOFTWARE_RENDERERS: [&str; 7] =
    ["llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render", "gdi generic"];

/// # Safety
/// The context must be current.
pub unsafe fn caps(gl: &glow::Context) -> Result<Caps> {
    let level = Level { es: gl.version().is_embedded, version: (gl.version().major, gl.version().minor) };
    // WebGL's extensions have no prefix.
    let offers = |name: &str| gl.supported_extensions().contains(if IN_BROWSER { &name[3..] } else { name });
    let name = if offers("GL_WEBGL_debug_renderer_info") { UNMASKED_RENDERER } else { glow::RENDERER };
    let renderer = unsafe { gl.get_parameter_string(name) };
    ensure!(
        level.version >= (3, 0),
        NoDriver,
        "OpenGL 3.0 or ES 3.0 is needed; this driver offers {level} ({renderer})"
    );

    let limit = |name: u32| usize::try_from(unsafe { gl.get_parameter_i32(name) }).unwrap_or(0);
    let float_targets = !level.es || level.version >= (3, 2) || offers("GL_EXT_color_buffer_float");
    ensure!(
        float_targets || offers("GL_EXT_color_buffer_half_float"),
        NoDriver,
        "this driver ({renderer}, {level}) cannot draw to float textures: it has no GL_EXT_color_buffer_half_float"
    );
    // GLSL 1.30 has blocks and rectangle fetches only through extensions that drivers disagree about.
    let (blocks, rectangle_textures) = (level.has((3, 1), (3, 0)), !level.es && level.version >= (3, 1));
    let rectangle_size = if rectangle_textures { limit(glow::MAX_RECTANGLE_TEXTURE_SIZE) } else { usize::MAX };
    let binaries = (level.has((4, 1), (3, 0)) && !IN_BROWSER) || offers("GL_ARB_get_program_binary");
    let software = SOFTWARE_RENDERERS.iter().any(|name| renderer.to_lowercase().contains(name));
    let has_images = || {
        let limits = [glow::MAX_IMAGE_UNITS, glow::MAX_FRAGMENT_IMAGE_UNIFORMS, glow::MAX_COMPUTE_IMAGE_UNIFORMS];
        !level.es && level.version >= (4, 5) && limits.map(limit).iter().all(|&units| units >= Policy::IMAGE_UNITS)
    };
    let policy = match software {
        true if renderer.starts_with("llvmpipe") && has_images() => Policy::LLVMPIPE,
        true => Policy::SOFTWARE,
        false => Policy::of_gpu(&renderer),
    };
    Ok(Caps {
        level,
        software,
        policy,
        renderer,
        texture_size: limit(glow::MAX_TEXTURE_SIZE).min(rectangle_size).max(64),
        array_layers: limit(glow::MAX_ARRAY_TEXTURE_LAYERS).max(64),
        draw_buffers: limit(glow::MAX_DRAW_BUFFERS).min(limit(glow::MAX_COLOR_ATTACHMENTS)).clamp(1, 8),
        uniform_vectors: (limit(glow::MAX_FRAGMENT_UNIFORM_COMPONENTS) / 4).max(224),
        block_bytes: if blocks { limit(glow::MAX_UNIFORM_BLOCK_SIZE) } else { 0 },
        block_alignment: if blocks { limit(glow::UNIFORM_BUFFER_OFFSET_ALIGNMENT).max(16) } else { 16 },
        rectangle_textures,
        buffer_lists: !level.es && level.version >= (3, 1) && limit(glow::MAX_TEXTURE_BUFFER_SIZE) >= 1 << 27,
        float_targets,
        float_blending: float_targets && (!level.es || offers("GL_EXT_float_blend")),
        counts: if level.es { Counts::Any } else { Counts::Exact },
        program_binaries: binaries && limit(glow::NUM_PROGRAM_BINARY_FORMATS) > 0,
        debug_output: level.has((4, 3), (3, 2)) || offers("GL_KHR_debug"),
    })
}

/// Whether shaders in the dialect of `level` compile. macOS's core contexts refuse GLSL 1.30.
///
/// # Safety
/// The context must be current.
pub unsafe fn speaks(gl: &glow::Context, level: Level) -> bool {
    let compiles = |shader| unsafe {
        gl.shader_source(shader, &format!("#version {}\nvoid main() {{ gl_Position = vec4(0.0); }}\n", level.glsl()));
        gl.compile_shader(shader);
        let compiled = gl.get_shader_compile_status(shader);
        gl.delete_shader(shader);
        compiled
    };
    unsafe { gl.create_shader(glow::VERTEX_SHADER) }.is_ok_and(compiles)
}
