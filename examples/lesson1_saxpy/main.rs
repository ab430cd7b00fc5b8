//! Lesson 1: `a * x + y` by drawing, with every GL call in sight. See `docs/tutorial/1-saxpy.md`.

#[path = "../course/mod.rs"]
mod course;

use course::cpu::{self, Plane};
use course::{Result, context, picture};
use glow::{HasContext, PixelPackData, PixelUnpackData, TEXTURE_RECTANGLE};

const WIDTH: usize = 240;
const HEIGHT: usize = 160;

fn main() -> Result<()> {
    let a = 0.25;
    let x = Plane::from_fn(WIDTH, HEIGHT, |column, row| ((column as f32 - 70.0).hypot(row as f32 - 50.0) / 5.0).sin());
    let y = Plane::from_fn(WIDTH, HEIGHT, |column, _| column as f32 / WIDTH as f32 * 1.5 - 0.75);

    let (gl, _context) = context::open(3, 1)?;
    let result = Plane { width: WIDTH, height: HEIGHT, values: saxpy(&gl, a, &x.values, &y.values)? };

    let expected = Plane::from_fn(WIDTH, HEIGHT, |column, row| a * x.at(column, row) + y.at(column, row));
    cpu::check("saxpy", std::slice::from_ref(&result), &[expected])?;
    picture::save_if_asked(&[x, y, result].map(|plane| picture::signed(&plane, 1.0)))
}

fn saxpy(gl: &glow::Context, a: f32, x: &[f32], y: &[f32]) -> Result<Vec<f32>> {
    // GL takes bare pointers and trusts us with the lengths. That is why its calls are `unsafe`.
    assert!(x.len() == WIDTH * HEIGHT && y.len() == WIDTH * HEIGHT);
    let (width, height) = (WIDTH as i32, HEIGHT as i32);
    unsafe {
        // 1. Arrays become textures: x on unit 0, y on unit 1, and an empty one for the result.
        let mut textures = Vec::new();
        for (unit, values) in [(0, Some(x)), (1, Some(y)), (2, None)] {
            let texture = gl.create_texture()?;
            gl.active_texture(glow::TEXTURE0 + unit);
            gl.bind_texture(TEXTURE_RECTANGLE, Some(texture));
            gl.tex_parameter_i32(TEXTURE_RECTANGLE, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
            gl.tex_parameter_i32(TEXTURE_RECTANGLE, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
            let data = PixelUnpackData::Slice(values.map(bytemuck::cast_slice));
            gl.tex_image_2d(TEXTURE_RECTANGLE, 0, glow::R32F as i32, width, height, 0, glow::RED, glow::FLOAT, data);
            textures.push(texture);
        }

        // 2. The loop body becomes a program.
        let program = gl.create_program()?;
        for (stage, source) in [
            (glow::VERTEX_SHADER, include_str!("../course/quad.vert")),
            (glow::FRAGMENT_SHADER, include_str!("saxpy.frag")),
        ] {
            let shader = gl.create_shader(stage)?;
            gl.shader_source(shader, source);
            gl.compile_shader(shader);
            if !gl.get_shader_compile_status(shader) {
                return Err(gl.get_shader_info_log(shader).into());
            }
            gl.attach_shader(program, shader);
        }
        gl.link_program(program);
        if !gl.get_program_link_status(program) {
            return Err(gl.get_program_info_log(program).into());
        }

        // 3. Arguments become uniforms. A sampler's value is the number of a unit, not a texture.
        gl.use_program(Some(program));
        gl.uniform_1_i32(gl.get_uniform_location(program, "x").as_ref(), 0);
        gl.uniform_1_i32(gl.get_uniform_location(program, "y").as_ref(), 1);
        gl.uniform_1_f32(gl.get_uniform_location(program, "a").as_ref(), a);

        // 4. The output array becomes the framebuffer.
        gl.bind_framebuffer(glow::FRAMEBUFFER, Some(gl.create_framebuffer()?));
        gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, TEXTURE_RECTANGLE, Some(textures[2]), 0);
        if gl.check_framebuffer_status(glow::FRAMEBUFFER) != glow::FRAMEBUFFER_COMPLETE {
            return Err("this driver cannot draw into a float texture".into());
        }

        // 5. The loop's range becomes the viewport, and running it is drawing.
        gl.viewport(0, 0, width, height);
        gl.bind_vertex_array(Some(gl.create_vertex_array()?)); // Empty, but a core context insists on one.
        gl.draw_arrays(glow::TRIANGLE_STRIP, 0, 4);

        // 6. Reading back waits for the draw to end.
        let mut result = vec![0.0_f32; WIDTH * HEIGHT];
        let data = PixelPackData::Slice(Some(bytemuck::cast_slice_mut(&mut result)));
        gl.read_pixels(0, 0, width, height, glow::RED, glow::FLOAT, data);
        match gl.get_error() {
            glow::NO_ERROR => Ok(result),
            code => Err(format!("GL error {code:#06x}").into()),
        }
    }
}
