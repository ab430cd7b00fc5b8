//! Synthetic work that keeps the driver busy with one thing: arithmetic, or moving texels.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::clock::{Clock, Lap};
use crate::data::error::{Result, ensure};
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::driver::{Framebuffer, Geometry, Gl, Pixels, Program, Texture};
use crate::plan::glsl::Shaders;

/// The largest texture that every driver has.
const SIDE: usize = 1024;
const GROUP_SIDE: usize = 16;
/// The shader's loop has `ROUNDS` iterations of `STEPS` multiply-adds on each of `CHAINS` floats.
const ROUNDS: usize = 32;
const STEPS: usize = 32;
const CHAINS: usize = 12;
/// A batch grows until it takes this long, which dwarfs the cost of starting it and waiting for it.
const LONG_ENOUGH: Duration = Duration::from_millis(8);
/// Far more than any GPU needs. It ends the growth if a driver drops the work.
const MAX_PASSES: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    MultiplyAdd,
    Copy,
}

/// The parameters of `ceiling.glsl`.
#[derive(Serialize, Hash)]
struct Parameters {
    copy: bool,
    compute: bool,
    steps: usize,
    group: usize,
}

/// Times `work` in fragment or in compute shaders, `samples` times. Returns the shortest lap, and how many multiply-adds
/// or bytes it managed a second. The context must be entered.
pub fn best_of(gl: &Rc<Gl>, work: Work, compute: bool, samples: usize) -> Result<(Lap, f64)> {
    let format = if gl.caps.float_targets || compute { Format::Rgba32F } else { Format::Rgba16F };
    let spec = TextureSpec { kind: TextureKind::Array, format, width: SIDE, height: SIDE, layers: 1 };
    let target = Texture::new(gl, spec)?;
    let framebuffer = Framebuffer::new(&target, 0..1)?;
    framebuffer.clear();

    let parameters = Parameters { copy: work == Work::Copy, compute, steps: STEPS, group: GROUP_SIDE };
    let mut program = Program::compile(gl, &*Shaders::new(&gl.caps).get("probe/ceiling", compute, &parameters)?)?;
    program.bind();
    let (_source, per_texel) = match work {
        Work::MultiplyAdd => {
            program.set("seeds", &Uniform::Vec4s([0.0; CHAINS + 4].into()));
            program.set("rounds", &Uniform::Int(ROUNDS as i32));
            (None, ROUNDS * STEPS * CHAINS)
        }
        Work::Copy => {
            // GPUs compress flat colour, so the values vary, a little above one.
            let values: Vec<_> = (0..4 * SIDE * SIDE).map(|index| 1.0 + (index % 8191) as f32 * 1e-7).collect();
            let source = Texture::new(gl, spec)?;
            source.write(0, Area::of([SIDE, SIDE]), Pixels::Floats(&values));
            source.bind(0);
            (Some(source), 2 * format.texel_bytes())
        }
    };

    let (geometry, mut clock) = (Geometry::new(gl)?, Clock::new(gl)?);
    // A batch is so many passes over a square.
    let mut time = |side: usize, passes: usize| {
        clock.start();
        for _ in 0..passes {
            if compute {
                target.bind_image(0, true);
                gl.dispatch([side, side, 1].map(|side| side.div_ceil(GROUP_SIDE)));
                gl.barrier();
            } else {
                geometry.draw(Area::of([side; 2]), Mode::Triangle);
            }
            // A tiling GPU would skip a draw that the next one covers.
            gl.flush();
        }
        clock.stop()
    };
    let (mut side, mut passes) = (GROUP_SIDE, 1);
    // Some drivers compile at the first draw.
    time(side, passes);
    // Twice, so that one hiccup cannot make a small batch pass for a long one.
    while passes < MAX_PASSES && (0..2).any(|_| time(side, passes).wall < LONG_ENOUGH) {
        *if side < SIDE { &mut side } else { &mut passes } *= 2;
    }
    let lap = (0..samples).map(|_| time(side, passes)).min_by_key(|lap| lap.wall).unwrap_or_default();

    // Either shader writes ones if it did its work.
    let mut texel = [0.0; 4];
    framebuffer.read(Area::of([1, 1]), 4, &mut texel);
    gl.check("measuring the driver")?;
    let done = texel.iter().all(|value| (value - 1.0).abs() < 0.01);
    ensure!(done, Driver, "the shader that measures the driver gave {texel:?}, where it should give ones");
    Ok((lap, (side * side * passes) as f64 * per_texel as f64 / lap.wall.as_secs_f64()))
}
