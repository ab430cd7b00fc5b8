//! Reads back all that went into one pass of the classic engine, and what came out.

use super::Step;
use crate::data::error::Result;
use crate::data::program::Uniform;
use crate::data::tensor::Tensor;
use crate::plan::{Action, Binding, Pass, Piece};

/// One pass of the classic engine: `framebuffer` is `accumulator` plus the convolutions in `terms`. A channel's last
/// pass then adds the bias and applies the activation.
///
/// Every tensor is `[height, width]`, and all but the kernels are read from the GPU.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Accumulation {
    /// The output channel that is being summed.
    pub channel: usize,
    /// Up to seven inputs.
    pub terms: Vec<Term>,
    /// The texture unit that holds the accumulator.
    pub accumulator_unit: usize,
    /// The sum of the passes before this one.
    pub accumulator: Tensor,
    /// The bias, if this is the channel's last pass.
    pub bias: Option<f32>,
    /// What the pass wrote.
    pub framebuffer: Tensor,
}

/// One input of an [`Accumulation`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Term {
    /// The texture unit that holds it.
    pub unit: usize,
    /// Which of the layer's input channels it is.
    pub channel: usize,
    /// Its texture.
    pub values: Tensor,
    /// The weights that the pass was given for it.
    pub kernel: Tensor,
}

impl Step<'_> {
    /// The pass's textures and kernels, if this step is a convolution pass of the classic engine. A layer that is
    /// larger than any texture has none to show.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn accumulation(&mut self) -> Result<Option<Accumulation>> {
        let Action::Pass(pass) = self.action() else { return Ok(None) };
        let target = self.planned_layer().result.iter().find(|piece| piece.texture() == pass.target);
        let (
            Some((channels, patch)),
            Some(&Piece::Channel { channel, size, .. }),
            Some(Uniform::Vec4s(weights)),
            Some(Uniform::Ivec2([x, y])),
            Some(Uniform::Ivec2([width, height])),
        ) = (
            &pass.setup.kernels,
            target,
            uniform(pass, "weights"),
            uniform(pass, "picture_corner"),
            uniform(pass, "picture_size"),
        )
        else {
            return Ok(None);
        };
        let accumulator_unit = pass.setup.samplers.len() - 1;
        let on_unit = |unit: usize| match pass.setup.samplers[unit].1 {
            Binding::Texture(texture) => texture,
            _ => unreachable!("the classic engine unpacks constants before it convolves them"),
        };
        let mut terms = Vec::new();
        for (unit, (channel, kernel)) in channels.clone().zip(weights.chunks(patch[0] * patch[1])).enumerate() {
            let values = self.read_channel(on_unit(unit), [(y + height) as usize, (x + width) as usize])?;
            terms.push(Term { unit, channel, values, kernel: Tensor::new(*patch, kernel.to_vec())? });
        }
        Ok(Some(Accumulation {
            channel,
            terms,
            accumulator_unit,
            // The draw has left it alone. It changes with the copy, which is the next step.
            accumulator: self.read_channel(on_unit(accumulator_unit), size)?,
            bias: if let Some(&Uniform::Float(bias)) = uniform(pass, "bias") { Some(bias) } else { None },
            framebuffer: self.read_channel(pass.target, size)?,
        }))
    }

    fn read_channel(&mut self, texture: usize, size: [usize; 2]) -> Result<Tensor> {
        let piece = Piece::Channel { texture, n: 0, channel: 0, size };
        Tensor::new(size, self.executor.read(&[piece], [1, 1, size[0], size[1]])?)
    }
}

fn uniform<'a>(pass: &'a Pass, name: &str) -> Option<&'a Uniform> {
    pass.uniforms.iter().chain(&pass.setup.uniforms).find(|(found, _)| found == name).map(|(_, value)| value)
}
