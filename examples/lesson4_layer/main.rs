//! Lesson 4: a whole layer from seven textures and an accumulator. See `docs/tutorial/4-layer.md`.

mod classic;
#[path = "../course/mod.rs"]
mod course;

use classic::Classic;
use course::cpu::{self, Layer};
use course::{Result, context, gpu, picture};

const WIDTH: usize = 240;
const HEIGHT: usize = 160;

fn main() -> Result<()> {
    let (gl, _context) = context::open(3, 1)?;
    gpu::prepare(&gl)?;
    let inputs = picture::features(WIDTH, HEIGHT)?;
    let layer = Layer::arbitrary(inputs.len(), 4, 3);
    let classic = Classic::new(&gl, &layer, &inputs)?;
    cpu::check("16 to 4 channels", &classic.run()?, &layer.run(&inputs))?;

    // Once more for one channel, stopping to look after each pass.
    let mut sums = Vec::new();
    classic.draw_channel(0, || sums.push(gpu::read(&gl, WIDTH, HEIGHT)));
    let sums = sums.into_iter().collect::<Result<Vec<_>>>()?;
    for (pass, sum) in (1..).zip(&sums) {
        println!("  the middle pixel of channel 0 after pass {pass}: {:+.4}", sum.at(WIDTH / 2, HEIGHT / 2));
    }
    picture::save_if_asked(&sums.iter().map(|sum| picture::signed(sum, 1.0)).collect::<Vec<_>>())
}
