//! A kernel with two inputs and three outputs, two of which feed back: a wave that spreads from a bump.
//!
//!     cargo run --release --example kernel

use fragconv::{Device, Kernel, Reduction, Tensor};

const SIDE: usize = 64;

fn main() -> fragconv::Result<()> {
    let from_middle = |at: usize| at as f32 + 0.5 - SIDE as f32 / 2.0;
    let bump = (0..SIDE * SIDE).map(|at| (-from_middle(at / SIDE).hypot(from_middle(at % SIDE)).powi(2) / 16.0).exp());

    let mut wave = Kernel::new(&Device::open()?, include_str!("wave.frag"))?;
    wave.set_input("height", &Tensor::new([SIDE, SIDE], bump.collect())?)?;
    wave.set_input("speed", &Tensor::zeros([SIDE, SIDE])?)?;
    wave.set_uniform("stiffness", &[0.25])?;
    wave.feed_back("next_height", "height")?;
    wave.feed_back("next_speed", "speed")?;

    // Each run goes on where the last one stopped, and only these few numbers leave the GPU.
    for steps in [15, 30, 45] {
        wave.run(15)?;
        let volume = wave.reduce("next_height", Reduction::Sum)?[0];
        let crest = wave.reduce("next_height", Reduction::Max)?[0];
        let steepest = wave.reduce("slope", Reduction::Max)?[0];
        println!("step {steps}: volume {volume:.2}, crest {crest:.3}, steepest slope {steepest:.3}");
    }

    let shade = |height: &f32| b" .:+*#"[((height * 50.0) as usize).min(5)] as char;
    for row in wave.read("next_height")?.data().chunks(SIDE).step_by(2) {
        println!("{}", row.iter().map(shade).collect::<String>());
    }
    Ok(())
}
