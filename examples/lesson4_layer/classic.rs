//! A layer of 3x3 kernels by accumulating passes.

use glow::{Context, HasContext, Program, Texture};

use crate::course::cpu::{Layer, Plane};
use crate::course::{Result, gpu};

const INPUTS_A_PASS: usize = 7;
const ACCUMULATOR_UNIT: usize = 7;

pub struct Classic<'a> {
    gl: &'a Context,
    layer: &'a Layer,
    program: Program,
    inputs: Vec<Texture>,
    accumulator: Texture,
    target: Texture,
    width: usize,
    height: usize,
}

impl<'a> Classic<'a> {
    pub fn new(gl: &'a Context, layer: &'a Layer, inputs: &[Plane]) -> Result<Self> {
        assert_eq!(layer.side, 3, "the shader is written for 3x3 kernels");
        let (width, height) = (inputs[0].width, inputs[0].height);
        let program = gpu::fragment_program(gl, include_str!("accumulate.frag"))?;
        unsafe {
            gl.uniform_1_i32_slice(gl.get_uniform_location(program, "inputs").as_ref(), &[0, 1, 2, 3, 4, 5, 6]);
            gl.uniform_1_i32(gl.get_uniform_location(program, "accumulator").as_ref(), ACCUMULATOR_UNIT as i32);
        }
        let target = gpu::upload(gl, &Plane::zeros(width, height))?;
        let accumulator = gpu::upload(gl, &Plane::zeros(width, height))?;
        let inputs = inputs.iter().map(|plane| gpu::upload(gl, plane)).collect::<Result<_>>()?;
        Ok(Self { gl, layer, program, inputs, accumulator, target, width, height })
    }

    /// Leaves one output channel in the framebuffer. `after_pass` may look at each partial sum on the way.
    pub fn draw_channel(&self, output: usize, mut after_pass: impl FnMut()) {
        let Self { gl, layer, width, height, .. } = *self;
        let uniform = |name: &str| unsafe { gl.get_uniform_location(self.program, name) };
        unsafe {
            gl.use_program(Some(self.program));
            gpu::draw_into(gl, self.accumulator, width, height);
            gl.clear_buffer_f32_slice(glow::COLOR, 0, &[0.0; 4]);
            gpu::draw_into(gl, self.target, width, height);

            for first in (0..layer.inputs).step_by(INPUTS_A_PASS) {
                let channels = first..layer.inputs.min(first + INPUTS_A_PASS);
                let last = channels.end == layer.inputs;
                let mut kernels = Vec::new();
                for (unit, channel) in channels.clone().enumerate() {
                    gpu::bind(gl, unit, self.inputs[channel]);
                    kernels.extend(layer.kernel(output, channel));
                }
                gpu::bind(gl, ACCUMULATOR_UNIT, self.accumulator);
                gl.uniform_1_f32_slice(uniform("kernels").as_ref(), &kernels);
                gl.uniform_1_i32(uniform("count").as_ref(), channels.len() as i32);
                gl.uniform_1_i32(uniform("last").as_ref(), last.into());
                gl.uniform_1_f32(uniform("bias").as_ref(), layer.bias[output]);
                gpu::draw_quad(gl);
                after_pass();

                // A draw may not sample the texture it writes, so the running sum is copied out between passes.
                if !last {
                    gl.copy_tex_sub_image_2d(glow::TEXTURE_RECTANGLE, 0, 0, 0, 0, 0, width as i32, height as i32);
                }
            }
        }
    }

    /// Draws every output channel and reads it back.
    pub fn run(&self) -> Result<Vec<Plane>> {
        let channel = |output| {
            self.draw_channel(output, || ());
            gpu::read(self.gl, self.width, self.height)
        };
        (0..self.layer.outputs).map(channel).collect()
    }
}
