//! A layer on packed channels, with a choice of how many targets a draw has and of where the weights live.

use glow::{Context, HasContext, PixelUnpackData, Program, TEXTURE_RECTANGLE};

use crate::course::cpu::Layer;
use crate::course::{Result, gpu};
use crate::packing::{self, Matrix, Packed};

#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    Texture,
    Block,
    Literals,
}

pub struct Fragment<'a> {
    gl: &'a Context,
    layer: &'a Layer,
    program: Program,
    targets: usize,
    input: &'a Packed,
    pub output: Packed,
}

impl<'a> Fragment<'a> {
    pub fn new(gl: &'a Context, layer: &'a Layer, input: &'a Packed, targets: usize, home: Weights) -> Result<Self> {
        assert!(layer.outputs.is_multiple_of(targets * 4), "every draw fills all its targets");
        assert!(home == Weights::Texture || targets * 4 == layer.outputs, "a block or literals serve one draw");
        let matrices = packing::matrices(layer);
        let weights = match home {
            Weights::Texture => {
                bind_as_texture(gl, &matrices)?;
                include_str!("weights_in_texture.glsl").to_owned()
            }
            Weights::Block => {
                packing::bind_as_block(gl, &matrices)?;
                include_str!("weights_in_block.glsl").to_owned()
            }
            Weights::Literals => written_out(&matrices, input.groups, layer.side * layer.side, targets),
        };
        let (groups, side, body) = (input.groups, layer.side, include_str!("packed.frag"));
        let sizes = format!("#define GROUPS {groups}\n#define SIDE {side}\n#define TARGETS {targets}");
        let program = gpu::fragment_program(gl, &format!("#version 140\n{sizes}\n{weights}\n{body}"))?;
        // Samplers of different types may not share a unit. `inputs` stays on unit 0.
        unsafe { gl.uniform_1_i32(gl.get_uniform_location(program, "weights").as_ref(), 1) };
        Ok(Self { gl, layer, program, targets, input, output: input.blank(gl, layer.outputs)? })
    }

    pub fn draw(&self) {
        let Self { gl, layer, targets, input, .. } = *self;
        let uniform = |name: &str| unsafe { gl.get_uniform_location(self.program, name) };
        let attachments: Vec<u32> = (0..targets as u32).map(|target| glow::COLOR_ATTACHMENT0 + target).collect();
        unsafe {
            gl.use_program(Some(self.program));
            gl.active_texture(glow::TEXTURE0);
            gl.bind_texture(glow::TEXTURE_2D_ARRAY, Some(input.texture));
            gl.viewport(0, 0, input.width as i32, input.height as i32);

            gl.draw_buffers(&attachments);
            for first in (0..self.output.groups).step_by(targets) {
                for (group, &attachment) in (first as i32..).zip(&attachments) {
                    gl.framebuffer_texture_layer(glow::FRAMEBUFFER, attachment, Some(self.output.texture), 0, group);
                }
                let first_row = first * input.groups * layer.side * layer.side;
                gl.uniform_1_i32(uniform("first_row").as_ref(), first_row as i32);
                gl.uniform_4_f32_slice(uniform("bias").as_ref(), &layer.bias[first * 4..][..targets * 4]);
                gpu::draw_quad(gl);
            }

            // A framebuffer is only as large as its smallest attachment, so leave none behind for the next user.
            for &attachment in &attachments {
                gl.framebuffer_texture_layer(glow::FRAMEBUFFER, attachment, None, 0, 0);
            }
            gl.draw_buffers(&[glow::COLOR_ATTACHMENT0]);
        }
    }
}

fn bind_as_texture(gl: &Context, matrices: &[Matrix]) -> Result<()> {
    gpu::bind(gl, 1, gpu::unfiltered_texture(gl, TEXTURE_RECTANGLE)?);
    let (data, rows) = (PixelUnpackData::Slice(Some(bytemuck::cast_slice(matrices))), matrices.len() as i32);
    unsafe { gl.tex_image_2d(TEXTURE_RECTANGLE, 0, glow::RGBA32F as i32, 4, rows, 0, glow::RGBA, glow::FLOAT, data) };
    Ok(())
}

/// The shader's loops written out, with each matrix in the text as sixteen numbers.
fn written_out(matrices: &[Matrix], groups: usize, taps: usize, targets: usize) -> String {
    let mut text = String::from("#define WRITTEN_OUT vec4 texel;");
    for group in 0..groups {
        for tap in 0..taps {
            text += &format!(" texel = fetch({group}, {tap});");
            for target in 0..targets {
                let matrix = matrices[(target * groups + group) * taps + tap];
                let numbers: Vec<_> = matrix.as_flattened().iter().map(|weight| format!("{weight:e}")).collect();
                text += &format!(" sum[{target}] += mat4({}) * texel;", numbers.join(", "));
            }
        }
    }
    text
}
