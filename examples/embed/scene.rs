//! The host's own drawing. Nothing here knows of fragconv.

use fragconv::glow::{self, HasContext};

use crate::Result;

/// A texture, and a framebuffer that draws to it.
pub struct Target {
    pub texture: glow::Texture,
    pub framebuffer: glow::Framebuffer,
    pub size: [i32; 2],
}

impl Target {
    pub fn new(gl: &glow::Context, size: [i32; 2]) -> Result<Self> {
        unsafe {
            let (texture, framebuffer) = (gl.create_texture()?, gl.create_framebuffer()?);
            let (kind, format, nothing) = (glow::TEXTURE_2D, glow::RGBA8 as i32, glow::PixelUnpackData::Slice(None));
            gl.bind_texture(kind, Some(texture));
            gl.tex_image_2d(kind, 0, format, size[0], size[1], 0, glow::RGBA, glow::UNSIGNED_BYTE, nothing);
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
            gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, kind, Some(texture), 0);
            Ok(Self { texture, framebuffer, size })
        }
    }

    /// Stretches the left (0) or the right (1) half over the same half of the window.
    pub fn show_half(&self, gl: &glow::Context, half: i32, window: [i32; 2]) {
        let [from, to] = [self.size, window].map(|[width, height]| [half * width / 2, (half + 1) * width / 2, height]);
        unsafe {
            gl.bind_framebuffer(glow::READ_FRAMEBUFFER, Some(self.framebuffer));
            gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, None);
            gl.blit_framebuffer(
                from[0],
                0,
                from[1],
                from[2],
                to[0],
                0,
                to[1],
                to[2],
                glow::COLOR_BUFFER_BIT,
                glow::LINEAR,
            );
        }
    }
}

pub struct Scene {
    pub target: Target,
    time: Option<glow::UniformLocation>,
}

impl Scene {
    /// The program, the vertex array and the viewport are set here and never again: they must survive every frame.
    pub fn new(gl: &glow::Context, size: [i32; 2]) -> Result<Self> {
        let stages =
            [(glow::VERTEX_SHADER, include_str!("scene.vert")), (glow::FRAGMENT_SHADER, include_str!("scene.frag"))];
        unsafe {
            let program = gl.create_program()?;
            for (stage, text) in stages {
                let shader = gl.create_shader(stage)?;
                gl.shader_source(shader, text);
                gl.compile_shader(shader);
                gl.attach_shader(program, shader);
            }
            gl.link_program(program);
            if !gl.get_program_link_status(program) {
                return Err(gl.get_program_info_log(program).into());
            }
            gl.use_program(Some(program));
            gl.uniform_2_f32(gl.get_uniform_location(program, "size").as_ref(), size[0] as f32, size[1] as f32);
            gl.bind_vertex_array(Some(gl.create_vertex_array()?));
            gl.viewport(0, 0, size[0], size[1]);
            Ok(Self { target: Target::new(gl, size)?, time: gl.get_uniform_location(program, "time") })
        }
    }

    pub fn draw(&self, gl: &glow::Context, seconds: f32) {
        unsafe {
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(self.target.framebuffer));
            gl.uniform_1_f32(self.time.as_ref(), seconds);
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
        }
    }
}
