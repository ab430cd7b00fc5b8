//! Lesson 5: the layer of lesson 4 made fast, one measured step at a time. See `docs/tutorial/5-fast.md`.

#[path = "../lesson4_layer/classic.rs"]
mod classic;
#[path = "../course/mod.rs"]
mod course;
mod fragment;
mod packing;

use std::time::Instant;

use classic::Classic;
use course::cpu::{self, Layer};
use course::{Result, context, gpu, picture};
use fragment::{Fragment, Weights};
use packing::Packed;

fn main() -> Result<()> {
    let (gl, _context) = context::open(3, 1)?;
    gpu::prepare(&gl)?;
    let inputs = picture::features(180, 120)?;
    let layer = Layer::arbitrary(16, 16, 3);
    let expected = layer.run(&inputs);

    let start = Instant::now();
    let classic = Classic::new(&gl, &layer, &inputs)?;
    let set_up = start.elapsed().as_secs_f64() * 1000.0;
    let (first, baseline) =
        gpu::first_and_warm(&gl, || (0..layer.outputs).for_each(|c| classic.draw_channel(c, || ())));
    let mut result = classic.run()?;
    cpu::check("lesson 4", &result, &expected)?;
    println!("  first run {:7.1} ms, warm {baseline:7.2} ms", set_up + first);

    let packed = Packed::upload(&gl, &inputs)?;
    for (name, targets, weights) in [
        ("four channels a texel", 1, Weights::Texture),
        ("four targets a draw", 4, Weights::Texture),
        ("weights in a uniform block", 4, Weights::Block),
        ("weights as literals", 4, Weights::Literals),
    ] {
        let start = Instant::now();
        let fragment = Fragment::new(&gl, &layer, &packed, targets, weights)?;
        let set_up = start.elapsed().as_secs_f64() * 1000.0;
        let (first, warm) = gpu::first_and_warm(&gl, || fragment.draw());
        result = fragment.output.read(&gl)?;
        cpu::check(name, &result, &expected)?;
        println!("  first run {:7.1} ms, warm {warm:7.2} ms, {:.1}x lesson 4", set_up + first, baseline / warm);
    }

    let as_colours = result.chunks(4).map(|target| picture::colour([&target[0], &target[1], &target[2]], 0.8));
    picture::save_if_asked(&as_colours.collect::<Vec<_>>())
}
