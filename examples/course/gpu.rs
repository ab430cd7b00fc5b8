//! The steps that lesson 1 spells out, as functions for the later lessons.
//!
//! A lesson is short-lived, so nothing here deletes GL objects: they go with the context.

use std::time::Instant;

use glow::{Context, HasContext, PixelPackData, PixelUnpackData, Program, Texture};

use super::Result;
use super::cpu::Plane;

/// Binds the vertex array and the framebuffer that every draw of a lesson uses, and names the driver.
pub fn prepare(gl: &Context) -> Result<()> {
    unsafe {
        gl.bind_vertex_array(Some(gl.create_vertex_array()?));
        gl.bind_framebuffer(glow::FRAMEBUFFER, Some(gl.create_framebuffer()?));
        println!("driver: {}", gl.get_parameter_string(glow::RENDERER));
    }
    Ok(())
}

/// Links a fragment shader, whose output is named `result`, with the full-screen quad.
pub fn fragment_program(gl: &Context, source: &str) -> Result<Program> {
    link(gl, &[(glow::VERTEX_SHADER, include_str!("quad.vert")), (glow::FRAGMENT_SHADER, source)])
}

/// Compiles and links shaders, and makes the program current.
pub fn link(gl: &Context, stages: &[(u32, &str)]) -> Result<Program> {
    unsafe {
        let program = gl.create_program()?;
        for &(stage, source) in stages {
            let shader = gl.create_shader(stage)?;
            gl.shader_source(shader, source);
            gl.compile_shader(shader);
            if !gl.get_shader_compile_status(shader) {
                return Err(gl.get_shader_info_log(shader).into());
            }
            gl.attach_shader(program, shader);
        }
        gl.bind_frag_data_location(program, 0, "result");
        gl.link_program(program);
        if !gl.get_program_link_status(program) {
            return Err(gl.get_program_info_log(program).into());
        }
        gl.use_program(Some(program));
        Ok(program)
    }
}

/// Creates a texture that is read texel by texel, and leaves it bound to `kind` on the active unit.
pub fn unfiltered_texture(gl: &Context, kind: u32) -> Result<Texture> {
    unsafe {
        let texture = gl.create_texture()?;
        gl.bind_texture(kind, Some(texture));
        gl.tex_parameter_i32(kind, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
        gl.tex_parameter_i32(kind, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
        Ok(texture)
    }
}

/// Uploads a plane as a rectangle texture of one float a texel.
pub fn upload(gl: &Context, plane: &Plane) -> Result<Texture> {
    let texture = unfiltered_texture(gl, glow::TEXTURE_RECTANGLE)?;
    let (width, height) = (plane.width as i32, plane.height as i32);
    let data = PixelUnpackData::Slice(Some(bytemuck::cast_slice(&plane.values)));
    let format = glow::R32F as i32;
    unsafe { gl.tex_image_2d(glow::TEXTURE_RECTANGLE, 0, format, width, height, 0, glow::RED, glow::FLOAT, data) };
    Ok(texture)
}

/// Puts a rectangle texture on a unit, and leaves that unit active.
pub fn bind(gl: &Context, unit: usize, texture: Texture) {
    unsafe {
        gl.active_texture(glow::TEXTURE0 + unit as u32);
        gl.bind_texture(glow::TEXTURE_RECTANGLE, Some(texture));
    }
}

/// Sends the draws that follow into a rectangle texture.
pub fn draw_into(gl: &Context, texture: Texture, width: usize, height: usize) {
    let (kind, attachment) = (glow::TEXTURE_RECTANGLE, glow::COLOR_ATTACHMENT0);
    unsafe {
        gl.framebuffer_texture_2d(glow::FRAMEBUFFER, attachment, kind, Some(texture), 0);
        gl.viewport(0, 0, width as i32, height as i32);
    }
}

/// Runs the fragment shader once for each pixel of the viewport.
pub fn draw_quad(gl: &Context) {
    unsafe { gl.draw_arrays(glow::TRIANGLE_STRIP, 0, 4) };
}

/// Reads back the texture that is being drawn into.
pub fn read(gl: &Context, width: usize, height: usize) -> Result<Plane> {
    let mut plane = Plane::zeros(width, height);
    let data = PixelPackData::Slice(Some(bytemuck::cast_slice_mut(&mut plane.values)));
    unsafe { gl.read_pixels(0, 0, width as i32, height as i32, glow::RED, glow::FLOAT, data) };
    check_errors(gl)?;
    Ok(plane)
}

/// A GL call that fails only sets a flag, so ask before trusting a result.
pub fn check_errors(gl: &Context) -> Result<()> {
    match unsafe { gl.get_error() } {
        glow::NO_ERROR => Ok(()),
        code => Err(format!("GL error {code:#06x}").into()),
    }
}

/// How long the GPU takes over `work`, in milliseconds.
pub fn time(gl: &Context, work: impl FnOnce()) -> f64 {
    unsafe { gl.finish() }; // Earlier work must not be charged to this.
    let start = Instant::now();
    work();
    unsafe { gl.finish() }; // So far the work has only been queued.
    start.elapsed().as_secs_f64() * 1000.0
}

/// The time of the first run, which pays for compiling, and the median of five more.
pub fn first_and_warm(gl: &Context, mut work: impl FnMut()) -> (f64, f64) {
    let first = time(gl, &mut work);
    let mut warm = [(); 5].map(|()| time(gl, &mut work));
    warm.sort_by(f64::total_cmp);
    (first, warm[2])
}
