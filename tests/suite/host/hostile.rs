//! State that a host might leave set, and a snapshot of all the state that there is.

use std::collections::BTreeMap;
use std::ffi::c_void;

use fragconv::glow::{self, HasContext};

use super::context::Host;

/// Calls a function that glow does not have.
macro_rules! call {
    ($host:expr, $name:literal($($argument:expr => $kind:ty),*)) => {
        std::mem::transmute::<*const c_void, unsafe extern "system" fn($($kind),*)>($host.address($name))($($argument),*)
    };
}

const SWITCHES: [u32; 16] = [
    glow::BLEND,
    glow::SCISSOR_TEST,
    glow::DEPTH_TEST,
    glow::STENCIL_TEST,
    glow::CULL_FACE,
    glow::RASTERIZER_DISCARD,
    glow::FRAMEBUFFER_SRGB,
    glow::DITHER,
    glow::COLOR_LOGIC_OP,
    glow::POLYGON_SMOOTH,
    glow::SAMPLE_ALPHA_TO_COVERAGE,
    glow::SAMPLE_COVERAGE,
    glow::CLIP_DISTANCE0,
    glow::CLIP_DISTANCE5,
    0x0BC0, // GL_ALPHA_TEST
    0x0B42, // GL_POLYGON_STIPPLE
];

const PIXEL_STORE: [u32; 12] = [
    glow::UNPACK_ROW_LENGTH,
    glow::UNPACK_IMAGE_HEIGHT,
    glow::UNPACK_SKIP_PIXELS,
    glow::UNPACK_SKIP_ROWS,
    glow::UNPACK_SKIP_IMAGES,
    glow::UNPACK_ALIGNMENT,
    glow::UNPACK_SWAP_BYTES,
    glow::PACK_ROW_LENGTH,
    glow::PACK_SKIP_PIXELS,
    glow::PACK_SKIP_ROWS,
    glow::PACK_ALIGNMENT,
    glow::PACK_SWAP_BYTES,
];

const UNITS: u32 = 18;

fn clear_errors(gl: &glow::Context) -> bool {
    (0..8).take_while(|_| unsafe { gl.get_error() } != glow::NO_ERROR).count() > 0
}

/// Sets what `dice` decides on; with a die that always shows 0, it tidies up. What this version of OpenGL does not
/// have raises an error, and stays unset.
pub fn set_state(host: &Host, program: glow::Program, dice: &mut dyn FnMut(u32) -> u32) {
    let gl = &host.gl;
    let es = gl.version().is_embedded;
    unsafe {
        SWITCHES.into_iter().for_each(|name| if dice(2) == 1 { gl.enable(name) } else { gl.disable(name) });
        for name in PIXEL_STORE {
            let neutral = i32::from([glow::PACK_ALIGNMENT, glow::UNPACK_ALIGNMENT].contains(&name));
            gl.pixel_store_i32(name, [neutral, 8][dice(2) as usize]);
        }
        gl.viewport(dice(9) as i32, 2, 3, dice(9) as i32);
        gl.scissor(1, 1, dice(3) as i32, 2);
        gl.cull_face(glow::FRONT_AND_BACK);
        gl.depth_func(glow::NEVER);
        gl.stencil_func(glow::NEVER, 0, 0);
        gl.blend_func_separate(glow::ZERO, glow::SRC_COLOR + dice(4), glow::DST_ALPHA, glow::ZERO);
        gl.blend_equation_separate(glow::MIN + dice(2), glow::FUNC_SUBTRACT);
        gl.color_mask(dice(2) == 0, dice(2) == 0, dice(2) == 0, dice(2) == 0);
        if dice(2) == 1 {
            call!(host, c"glColorMaski"(dice(4) => u32, 0 => u8, 1 => u8, 0 => u8, 0 => u8));
            call!(host, c"glEnablei"(glow::BLEND => u32, dice(4) => u32));
            call!(host, c"glBlendFunciARB"(dice(4) => u32, glow::DST_COLOR => u32, glow::ONE => u32));
        }
        // Mesa obeys these even where it hides the extension.
        if dice(2) == 1 && gl.supported_extensions().contains("GL_ARB_viewport_array") {
            call!(host, c"glEnablei"(glow::SCISSOR_TEST => u32, dice(3) => u32));
            call!(host, c"glViewportIndexedf"(dice(4) => u32, 0.5 => f32, 1.0 => f32, 7.0 => f32, 9.0 => f32));
            call!(host, c"glScissorIndexed"(dice(4) => u32, 2 => i32, 0 => i32, 1 => i32, 5 => i32));
        }
        if !es {
            gl.polygon_mode(glow::FRONT_AND_BACK, glow::FILL - dice(3));
            gl.polygon_mode(glow::BACK, glow::FILL - dice(3));
            call!(host, c"glClampColor"(glow::CLAMP_READ_COLOR => u32, dice(2) => u32));
            call!(host, c"glClampColor"(0x891B => u32, dice(2) => u32)); // GL_CLAMP_FRAGMENT_COLOR
            call!(host, c"glPixelTransferf"(0x0D14 => u32, 1.0 + dice(2) as f32 => f32)); // GL_RED_SCALE
            call!(host, c"glAlphaFunc"(glow::NEVER => u32, 0.0 => f32));
            call!(host, c"glLogicOp"(glow::XOR => u32));
            let (origin, depth) = (glow::LOWER_LEFT + dice(2), glow::NEGATIVE_ONE_TO_ONE + dice(2));
            call!(host, c"glClipControl"(origin => u32, depth => u32));
        }

        gl.use_program((dice(2) == 1).then_some(program));
        gl.bind_vertex_array((dice(2) == 1).then(|| gl.create_vertex_array().unwrap()));
        for target in [glow::DRAW_FRAMEBUFFER, glow::READ_FRAMEBUFFER] {
            gl.bind_framebuffer(target, (dice(2) == 1).then(|| gl.create_framebuffer().unwrap()));
        }
        let indexed = [glow::UNIFORM_BUFFER, glow::SHADER_STORAGE_BUFFER];
        let plain = [glow::ARRAY_BUFFER, glow::PIXEL_PACK_BUFFER, glow::PIXEL_UNPACK_BUFFER, glow::QUERY_BUFFER];
        for target in indexed.into_iter().chain(plain) {
            let buffer = (dice(3) > 0).then(|| gl.create_buffer().unwrap());
            gl.bind_buffer(target, buffer);
            gl.buffer_data_size(target, 1024, glow::STATIC_DRAW);
            match dice(3) {
                0 => gl.bind_buffer_base(target, 0, buffer),
                1 => gl.bind_buffer_range(target, 0, buffer, 256, 64),
                _ => {}
            }
        }
        for unit in 0..UNITS {
            gl.active_texture(glow::TEXTURE0 + unit);
            for target in [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY, glow::TEXTURE_RECTANGLE] {
                let texture = (dice(2) == 1).then(|| gl.create_texture().unwrap());
                gl.bind_texture(target, texture);
                if unit < 2 && target == glow::TEXTURE_2D && !es {
                    gl.bind_image_texture(unit, texture, 1, false, 0, glow::READ_WRITE, glow::R32UI);
                }
            }
            // A new sampler wants mipmaps.
            gl.bind_sampler(unit, (dice(2) == 1).then(|| gl.create_sampler().unwrap()));
        }
        gl.active_texture(glow::TEXTURE0 + dice(UNITS));
    }
    clear_errors(gl);
}

/// Every name that the driver answers to, found by asking for all: so it does not share the library's blind spots.
pub struct Questions {
    plain: Vec<u32>,
    indexed: Vec<u32>,
}

/// The values of each name at each index or texture unit.
pub type Snapshot = BTreeMap<(&'static str, u32, u32), [i32; 4]>;

fn ask(host: &Host, name: u32, index: Option<u32>) -> [i32; 4] {
    let mut values = [0; 512];
    match index {
        Some(index) => unsafe {
            call!(host, c"glGetIntegeri_v"(name => u32, index => u32, values.as_mut_ptr() => *mut i32))
        },
        None => unsafe { host.gl.get_parameter_i32_slice(name, &mut values) },
    }
    *values.first_chunk().unwrap()
}

impl Questions {
    pub fn find(host: &Host) -> Self {
        // The clock, and the two extensions that tell of free memory.
        let moving = |name: &u32| matches!(*name, glow::TIMESTAMP | 0x9047..=0x904B | 0x87FB..=0x87FD);
        let answered = |index| {
            let answers = |&name: &u32| (ask(host, name, index), !clear_errors(&host.gl)).1;
            // Mesa crashes when it is asked for GL_DEVICE_LUID_EXT, just past these.
            (0..0x1000).chain(0x8000..0x9590).filter(|name| !moving(name)).filter(answers).collect::<Vec<_>>()
        };
        let questions = Self { plain: answered(None), indexed: answered(Some(0)) };
        assert!(questions.plain.len() > 150 && questions.indexed.contains(&glow::TRANSFORM_FEEDBACK_BUFFER_BINDING));
        questions
    }

    pub fn snapshot(&self, host: &Host) -> Snapshot {
        let mut snapshot = Snapshot::new();
        let unit = ask(host, glow::ACTIVE_TEXTURE, None)[0] as u32;
        snapshot.extend(self.plain.iter().map(|&name| (("state", name, 0), ask(host, name, None))));
        for index in 0..UNITS {
            snapshot.extend(self.indexed.iter().map(|&name| (("indexed", name, index), ask(host, name, Some(index)))));
            unsafe { host.gl.active_texture(glow::TEXTURE0 + index) };
            let of_unit = [
                glow::TEXTURE_BINDING_2D,
                glow::TEXTURE_BINDING_2D_ARRAY,
                glow::TEXTURE_BINDING_RECTANGLE,
                glow::SAMPLER_BINDING,
            ];
            snapshot.extend(of_unit.map(|name| (("unit", name, index), ask(host, name, None))));
        }
        unsafe { host.gl.active_texture(unit) };
        clear_errors(&host.gl);
        snapshot
    }
}

/// A program of the host's, which transform feedback can record.
pub fn program(gl: &glow::Context) -> glow::Program {
    let version = if gl.version().is_embedded { "300 es" } else { "130" };
    unsafe {
        let program = gl.create_program().unwrap();
        for (stage, body) in [(glow::VERTEX_SHADER, "gl_Position = vec4(0.0);"), (glow::FRAGMENT_SHADER, "")] {
            let shader = gl.create_shader(stage).unwrap();
            gl.shader_source(shader, &format!("#version {version}\nvoid main() {{ {body} }}"));
            gl.compile_shader(shader);
            gl.attach_shader(program, shader);
        }
        gl.transform_feedback_varyings(program, &["gl_Position"], glow::INTERLEAVED_ATTRIBS);
        gl.link_program(program);
        assert!(gl.get_program_link_status(program));
        program
    }
}
