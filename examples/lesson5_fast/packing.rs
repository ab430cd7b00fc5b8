//! Four channels to a texel, and the weights to match.

use glow::{Context, HasContext, PixelPackData, PixelUnpackData, TEXTURE_2D_ARRAY, Texture};

use crate::course::cpu::{Layer, Plane};
use crate::course::{Result, gpu};

/// A layer's channels on the GPU: an array texture with one RGBA layer for each group of four.
pub struct Packed {
    pub texture: Texture,
    pub width: usize,
    pub height: usize,
    pub groups: usize,
}

impl Packed {
    pub fn upload(gl: &Context, planes: &[Plane]) -> Result<Self> {
        assert!(planes.len().is_multiple_of(4), "fill the last group with channels of zeros");
        let (width, height, groups) = (planes[0].width, planes[0].height, planes.len() / 4);
        let mut texels: Vec<[f32; 4]> = Vec::new();
        for group in planes.chunks(4) {
            texels.extend((0..width * height).map(|pixel| [0, 1, 2, 3].map(|lane| group[lane].values[pixel])));
        }
        let texture = gpu::unfiltered_texture(gl, TEXTURE_2D_ARRAY)?;
        let data = PixelUnpackData::Slice(Some(bytemuck::cast_slice(&texels)));
        let [format, w, h, layers] = [glow::RGBA32F as i32, width as i32, height as i32, groups as i32];
        unsafe { gl.tex_image_3d(TEXTURE_2D_ARRAY, 0, format, w, h, layers, 0, glow::RGBA, glow::FLOAT, data) };
        Ok(Self { texture, width, height, groups })
    }

    /// Room for `channels` channels of the same size.
    pub fn blank(&self, gl: &Context, channels: usize) -> Result<Self> {
        Self::upload(gl, &vec![Plane::zeros(self.width, self.height); channels])
    }

    pub fn read(&self, gl: &Context) -> Result<Vec<Plane>> {
        let Self { width, height, groups, .. } = *self;
        let mut texels = vec![[0.0_f32; 4]; width * height * groups];
        let data = PixelPackData::Slice(Some(bytemuck::cast_slice_mut(&mut texels)));
        unsafe {
            gl.bind_texture(TEXTURE_2D_ARRAY, Some(self.texture));
            gl.get_tex_image(TEXTURE_2D_ARRAY, 0, glow::RGBA, glow::FLOAT, data);
        }
        gpu::check_errors(gl)?;
        let channel = |c: usize| Plane::from_fn(width, height, |x, y| texels[(c / 4 * height + y) * width + x][c % 4]);
        Ok((0..groups * 4).map(channel).collect())
    }
}

/// A 4x4 matrix as GLSL stores it: a column for each input lane, holding that lane's weight for each output lane.
pub type Matrix = [[f32; 4]; 4];

/// The weights in the order output group, input group, tap.
pub fn matrices(layer: &Layer) -> Vec<Matrix> {
    let mut matrices = Vec::new();
    for output in (0..layer.outputs).step_by(4) {
        for input in (0..layer.inputs).step_by(4) {
            for tap in 0..layer.side * layer.side {
                let column = |lane| [0, 1, 2, 3].map(|row| layer.kernel(output + row, input + lane)[tap]);
                matrices.push([0, 1, 2, 3].map(column));
            }
        }
    }
    matrices
}

/// Puts the matrices in a buffer on binding point 0, where a uniform block looks unless told otherwise.
pub fn bind_as_block(gl: &Context, matrices: &[Matrix]) -> Result<()> {
    unsafe {
        gl.bind_buffer_base(glow::UNIFORM_BUFFER, 0, Some(gl.create_buffer()?));
        gl.buffer_data_u8_slice(glow::UNIFORM_BUFFER, bytemuck::cast_slice(matrices), glow::STATIC_DRAW);
    }
    Ok(())
}
