//! Lesson 3: feeding a result back in, by copying and by ping-pong. See `docs/tutorial/3-feedback.md`.

#[path = "../course/mod.rs"]
mod course;

use course::cpu::{self, Plane};
use course::{Result, context, gpu, picture};
use glow::{Context, HasContext, Texture};

const WIDTH: usize = 240;
const HEIGHT: usize = 160;
const STEPS: usize = 300;

/// Takes `steps` steps from the heat in the first texture, and leaves the result in the framebuffer.
type Method = fn(&Context, [Texture; 2], usize);

fn by_copying(gl: &Context, [source, target]: [Texture; 2], steps: usize) {
    gpu::bind(gl, 0, source);
    gpu::draw_into(gl, target, WIDTH, HEIGHT);
    for _ in 0..steps {
        gpu::draw_quad(gl);
        // From the framebuffer into the texture on the active unit, without leaving the GPU.
        unsafe { gl.copy_tex_sub_image_2d(glow::TEXTURE_RECTANGLE, 0, 0, 0, 0, 0, WIDTH as i32, HEIGHT as i32) };
    }
}

fn by_ping_pong(gl: &Context, [mut source, mut target]: [Texture; 2], steps: usize) {
    for _ in 0..steps {
        gpu::bind(gl, 0, source);
        gpu::draw_into(gl, target, WIDTH, HEIGHT);
        gpu::draw_quad(gl);
        std::mem::swap(&mut source, &mut target);
    }
}

fn main() -> Result<()> {
    let (gl, _context) = context::open(3, 1)?;
    gpu::prepare(&gl)?;
    // A sampler that is never set reads unit 0.
    gpu::fragment_program(&gl, include_str!("diffuse.frag"))?;

    let start = hot_ring_and_cold_bar();
    let run = |method: Method, steps: usize| -> Result<(Plane, f64)> {
        let textures = [gpu::upload(&gl, &start)?, gpu::upload(&gl, &Plane::zeros(WIDTH, HEIGHT))?];
        let milliseconds = gpu::time(&gl, || method(&gl, textures, steps));
        Ok((gpu::read(&gl, WIDTH, HEIGHT)?, milliseconds))
    };
    // This run also pays for compiling, before anything is timed.
    let (early, _) = run(by_ping_pong, STEPS / 10)?;

    let expected = [(0..STEPS).fold(start.clone(), |heat, _| step_on_cpu(&heat))];
    let mut late = start.clone();
    for (name, method) in [("copying", by_copying as Method), ("ping-pong", by_ping_pong)] {
        let (result, milliseconds) = run(method, STEPS)?;
        cpu::check(name, std::slice::from_ref(&result), &expected)?;
        println!("  {STEPS} steps in {milliseconds:.1} ms");
        late = result;
    }
    picture::save_if_asked(&[start, early, late].map(|heat| picture::signed(&heat, 1.0)))
}

fn hot_ring_and_cold_bar() -> Plane {
    Plane::from_fn(WIDTH, HEIGHT, |x, y| {
        let ring = (34.0..52.0).contains(&(x as f32 - 85.0).hypot(y as f32 - 75.0));
        let bar = (160..184).contains(&x) && y >= 40;
        f32::from(ring) - f32::from(bar)
    })
}

fn step_on_cpu(heat: &Plane) -> Plane {
    Plane::from_fn(WIDTH, HEIGHT, |x, y| {
        let sideways = heat.at(x.saturating_sub(1), y) + heat.at((x + 1).min(WIDTH - 1), y);
        let upright = heat.at(x, y.saturating_sub(1)) + heat.at(x, (y + 1).min(HEIGHT - 1));
        heat.at(x, y) + 0.2 * (sideways + upright - 4.0 * heat.at(x, y))
    })
}
