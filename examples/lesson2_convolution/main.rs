//! Lesson 2: a 2-D convolution, timed properly. See `docs/tutorial/2-convolution.md`.

#[path = "../course/mod.rs"]
mod course;

use std::time::Instant;

use course::cpu::{self, Plane};
use course::{Result, context, gpu, picture};
use glow::{Context, HasContext, Program};

#[rustfmt::skip]
const UNSHARP: [f32; 9] = [
    -1.0 / 6.0, -2.0 / 3.0, -1.0 / 6.0,
    -2.0 / 3.0, 13.0 / 3.0, -2.0 / 3.0,
    -1.0 / 6.0, -2.0 / 3.0, -1.0 / 6.0,
];

fn main() -> Result<()> {
    let (gl, _context) = context::open(3, 1)?;
    gpu::prepare(&gl)?;
    let program = gpu::fragment_program(&gl, include_str!("convolve.frag"))?;
    time_the_mask(&gl, program)?;

    let photograph = picture::photograph(360, 240)?;
    let mut sharp = Vec::new();
    for plane in &photograph {
        set_up(&gl, program, plane, &UNSHARP)?;
        gpu::draw_quad(&gl);
        sharp.push(gpu::read(&gl, plane.width, plane.height)?);
    }
    let expected: Vec<_> = photograph.iter().map(|plane| plane.convolve(&UNSHARP)).collect();
    cpu::check("unsharp", &sharp, &expected)?;
    picture::save_if_asked(&[photograph, sharp].map(|rgb| picture::colour([&rgb[0], &rgb[1], &rgb[2]], 1.0)))
}

/// Leaves everything ready, so that a draw convolves `source` with `mask`.
fn set_up(gl: &Context, program: Program, source: &Plane, mask: &[f32]) -> Result<()> {
    let target = gpu::upload(gl, &Plane::zeros(source.width, source.height))?;
    gpu::draw_into(gl, target, source.width, source.height);
    gpu::bind(gl, 0, gpu::upload(gl, source)?);
    unsafe {
        gl.uniform_1_i32(gl.get_uniform_location(program, "source").as_ref(), 0);
        gl.uniform_1_i32(gl.get_uniform_location(program, "radius").as_ref(), mask.len().isqrt() as i32 / 2);
        gl.uniform_1_f32_slice(gl.get_uniform_location(program, "mask").as_ref(), mask);
    }
    Ok(())
}

fn time_the_mask(gl: &Context, program: Program) -> Result<()> {
    const SIZE: usize = 1024;
    let source = Plane::from_fn(SIZE, SIZE, |x, y| ((x * 7 + y * 13) % 101) as f32 / 100.0);
    // Twenty-five different weights: a mask applied upside down or transposed cannot pass the check.
    let mask: Vec<f32> = (1..=25).map(|weight| weight as f32 / 325.0).collect();
    set_up(gl, program, &source, &mask)?;

    let (first, warm) = gpu::first_and_warm(gl, || gpu::draw_quad(gl));

    // The mistake to avoid: this clock stops as soon as the draw is in the queue.
    let start = Instant::now();
    gpu::draw_quad(gl);
    let queued = start.elapsed().as_secs_f64() * 1000.0;

    let mut result = Ok(Plane::zeros(0, 0));
    let readback = gpu::time(gl, || result = gpu::read(gl, SIZE, SIZE));
    cpu::check("radius-2 mask", &[result?], &[source.convolve(&mask)])?;

    let gflops = (2 * mask.len() * SIZE * SIZE) as f64 / warm / 1e6;
    println!("  first draw       {first:8.2} ms");
    println!("  warm draw        {warm:8.2} ms  ({gflops:.2} GFLOP/s)");
    println!("  readback         {readback:8.2} ms");
    println!("  with no glFinish {queued:8.2} ms  (wrong)");
    Ok(())
}
