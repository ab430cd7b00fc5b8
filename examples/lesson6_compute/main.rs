//! Lesson 6: the same layer in a compute shader, raced against lesson 5. See `docs/tutorial/6-compute.md`.

#[path = "../course/mod.rs"]
mod course;
#[allow(dead_code, reason = "only one of lesson 5's variants races here")]
#[path = "../lesson5_fast/fragment.rs"]
mod fragment;
#[path = "../lesson5_fast/packing.rs"]
mod packing;

use course::cpu::{self, Layer, Plane};
use course::{Result, context, gpu, picture};
use fragment::{Fragment, Weights};
use glow::{Context, HasContext};
use packing::Packed;

fn main() -> Result<()> {
    let (gl, _context) = context::open(4, 3)?;
    gpu::prepare(&gl)?;
    let inputs = picture::features(180, 120)?;
    let input = Packed::upload(&gl, &inputs)?;
    race(&gl, &Layer::arbitrary(16, 16, 1), &inputs, &input)?;
    let layer = Layer::arbitrary(16, 16, 3);
    race(&gl, &layer, &inputs, &input)?;

    // A dispatch of too few work groups shows their shape: it leaves the rest of the output as it was.
    compile(&gl, &layer, include_str!("tiled.comp"), 16)?;
    let mut panels = Vec::new();
    for work_groups in [[1, 1], [4, 3], [9, 6], [12, 8]] {
        let output = input.blank(&gl, layer.outputs)?;
        dispatch(&gl, &input, &output, work_groups);
        let planes = output.read(&gl)?;
        panels.push(picture::colour([&planes[8], &planes[9], &planes[10]], 0.8));
    }
    picture::save_if_asked(&panels)
}

fn race(gl: &Context, layer: &Layer, inputs: &[Plane], input: &Packed) -> Result<()> {
    let expected = layer.run(inputs);
    let kernel = format!("{0}x{0}", layer.side);

    let fragment = Fragment::new(gl, layer, input, layer.outputs / 4, Weights::Block)?;
    let (_, baseline) = gpu::first_and_warm(gl, || fragment.draw());
    cpu::check(&format!("{kernel}, fragment shader"), &fragment.output.read(gl)?, &expected)?;
    println!("  warm {baseline:7.2} ms");

    for (name, source, tile) in [
        ("work groups of 1x1", include_str!("direct.comp"), 1),
        ("work groups of 16x16", include_str!("direct.comp"), 16),
        ("shared memory", include_str!("tiled.comp"), 16),
    ] {
        compile(gl, layer, source, tile)?;
        let output = input.blank(gl, layer.outputs)?;
        let work_groups = [input.width, input.height].map(|pixels| pixels.div_ceil(tile) as u32);
        let (_, warm) = gpu::first_and_warm(gl, || dispatch(gl, input, &output, work_groups));
        cpu::check(&format!("{kernel}, {name}"), &output.read(gl)?, &expected)?;
        println!("  warm {warm:7.2} ms, {:.2}x the fragment shader's speed", baseline / warm);
    }
    Ok(())
}

/// Makes a compute shader current, with the layer's weights in a uniform block as in lesson 5.
fn compile(gl: &Context, layer: &Layer, body: &str, tile: usize) -> Result<()> {
    let sizes = [("GROUPS", layer.inputs / 4), ("SIDE", layer.side), ("TARGETS", layer.outputs / 4), ("TILE", tile)];
    let sizes = sizes.map(|(name, value)| format!("#define {name} {value}\n")).concat();
    let weights = include_str!("../lesson5_fast/weights_in_block.glsl");
    let program = gpu::link(gl, &[(glow::COMPUTE_SHADER, &format!("#version 430\n{sizes}{weights}{body}"))])?;
    unsafe { gl.uniform_4_f32_slice(gl.get_uniform_location(program, "bias").as_ref(), &layer.bias) };
    packing::bind_as_block(gl, &packing::matrices(layer))
}

fn dispatch(gl: &Context, input: &Packed, output: &Packed, [across, down]: [u32; 2]) {
    unsafe {
        gl.bind_image_texture(0, Some(input.texture), 0, true, 0, glow::READ_ONLY, glow::RGBA32F);
        gl.bind_image_texture(1, Some(output.texture), 0, true, 0, glow::WRITE_ONLY, glow::RGBA32F);
        gl.dispatch_compute(across, down, 1);
        // GL orders draws for us, but not image stores. The bits name what comes next: a readback or another dispatch.
        gl.memory_barrier(glow::TEXTURE_UPDATE_BARRIER_BIT | glow::SHADER_IMAGE_ACCESS_BARRIER_BIT);
    }
}
