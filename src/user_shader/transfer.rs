//! Brings a kernel's inputs in and its outputs out: as tensors, or from and to a host's textures.

use serde::Serialize;

use super::canvas::area_of;
use super::{Kernel, canvas, find};
use crate::api::host_texture::HostTexture;
use crate::data::error::{Result, bail, ensure};
use crate::data::program::{Mode, Uniform};
use crate::data::tensor::{Tensor, zeroed};
use crate::data::texture::{Area, Format, Surface, TextureKind};
use crate::driver::{Attachment, Pixels, Texture};

impl Kernel {
    /// Uploads an input: `[height, width]`, or `[channels, height, width]` with up to four channels. The shader reads
    /// missing channels as 0, and a missing alpha as 1. Inputs may differ in size.
    ///
    /// # Errors
    /// If there is no such input, the tensor has another shape, or it is larger than the device's textures.
    pub fn set_input(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        let index = find("input", name, self.inputs())?;
        let (channels, area) = match *tensor.shape() {
            [height, width] => (1, Area::of([height, width])),
            [channels @ 1..=4, height, width] | [1, channels @ 1..=4, height, width] => {
                (channels, Area::of([height, width]))
            }
            ref shape => bail!(
                Invalid,
                "the input {name:?} is {shape:?}, but must be [height, width] or [1 to 4 channels, height, width]"
            ),
        };
        let _entered = self.gl.enter()?;
        let texture = self.input_texture(index, if channels == 1 { Format::R32F } else { Format::Rgba32F }, area)?;
        if channels == 1 {
            texture.write(0, area, Pixels::Floats(tensor.data()));
        } else {
            let mut texels: Vec<[f32; 4]> = zeroed(area.texels())?;
            texels.fill([0.0, 0.0, 0.0, 1.0]);
            for (lane, plane) in tensor.data().chunks(area.texels()).enumerate() {
                texels.iter_mut().zip(plane).for_each(|(texel, &value)| texel[lane] = value);
            }
            texture.write(0, area, Pixels::Floats(texels.as_flattened()));
        }
        self.finish_input(index, texture)
    }

    /// Copies one of a host's textures to an input, on the GPU. The device must be in the host's context.
    ///
    /// # Errors
    /// If there is no such input, or the texture is not what it was given as.
    pub fn set_input_texture(&mut self, name: &str, from: &HostTexture) -> Result<()> {
        let (index, surface) = (find("input", name, self.inputs())?, from.surface()?);
        let _entered = self.gl.enter()?;
        self.gl.bind_borrowed(from.name, surface, 1)?;
        let texture =
            self.input_texture(index, canvas::drawable(&self.gl, 4), Area::of([surface.height, surface.width]))?;
        let _attached = Attachment::own(&self.framebuffer, &texture)?;
        self.copy(surface)?;
        self.finish_input(index, texture)
    }

    /// Takes the input's texture if that suits, and makes another if not.
    fn input_texture(&mut self, index: usize, format: Format, area: Area) -> Result<Texture> {
        let input = &mut self.inputs[index];
        match input.texture.take().filter(|texture| (texture.spec.format, area_of(texture)) == (format, area)) {
            Some(texture) => Ok(texture),
            None => canvas::texture(&self.gl, format, area)
                .map_err(|error| error.within(format_args!("the input {:?}", input.name))),
        }
    }

    fn finish_input(&mut self, index: usize, texture: Texture) -> Result<()> {
        self.gl.check("setting the kernel's input")?;
        (self.inputs[index].texture, self.inputs[index].fresh) = (Some(texture), true);
        Ok(())
    }

    /// Reads back what the last draw wrote to an output: `[height, width]` for a `float`, and otherwise
    /// `[components, height, width]`.
    ///
    /// # Errors
    /// If there is no such output, the kernel has not run, or the driver fails.
    pub fn read(&mut self, name: &str) -> Result<Tensor> {
        let (texture, lanes) = super::drawn(&self.front, &self.outputs, name)?;
        let (area, stride) = (area_of(texture), texture.read_lanes());
        let shape = [lanes, area.height, area.width];
        let mut tensor = Tensor::zeros(&shape[usize::from(lanes == 1)..])?;
        let mut texels = zeroed(area.texels() * stride)?;
        let _entered = self.gl.enter()?;
        let _attached = Attachment::own(&self.framebuffer, texture)?;
        self.framebuffer.read(area, stride, &mut texels);
        self.settle()?;
        for (lane, plane) in tensor.data_mut().chunks_mut(area.texels()).enumerate() {
            plane.iter_mut().zip(texels.chunks(stride)).for_each(|(value, texel)| *value = texel[lane]);
        }
        Ok(tensor)
    }

    /// Copies what the last draw wrote to an output into one of a host's textures, on the GPU and without waiting.
    /// Missing components are written as 0, and a missing alpha as 1.
    ///
    /// # Errors
    /// If there is no such output, the kernel has not run, or the texture has another size or is not what it was
    /// given as.
    pub fn copy_to_texture(&mut self, name: &str, to: &HostTexture) -> Result<()> {
        let (texture, _) = super::drawn(&self.front, &self.outputs, name)?;
        let surface = to.surface_for((texture.spec.width, texture.spec.height))?;
        let _entered = self.gl.enter()?;
        let _attached = Attachment::borrowed(&self.framebuffer, to.name, surface)?;
        texture.bind(1);
        self.copy(Surface { kind: TextureKind::Plain, ..surface })?;
        self.gl.check("copying the kernel's output")
    }

    /// Draws the texture on unit 1 to the bound framebuffer. Turning it over works the same both ways.
    fn copy(&mut self, from: Surface) -> Result<()> {
        #[derive(Serialize, Hash)]
        struct Parameters {
            rectangle: bool,
        }
        let shader =
            self.shaders.get("interop/copy", false, &Parameters { rectangle: from.kind == TextureKind::Rectangle })?;
        let program = self.own_programs.get(&shader)?;
        program.bind();
        program.set("picture", &Uniform::Int(1));
        from.uniforms([0, 0]).iter().for_each(|(name, value)| program.set(name, value));
        self.geometry.draw(Area::of([from.height, from.width]), Mode::Triangle);
        Ok(())
    }

    /// Fails if the driver noted an error, or dropped the last draw. This waits for the GPU.
    pub(super) fn settle(&mut self) -> Result<()> {
        let (query, least) = &self.draw_check;
        ensure!(
            (*least == 0 || query.result() >= *least) && self.test_draw.succeeds(),
            Driver,
            "the driver dropped a draw of the kernel. The GPU may have been reset; try less work for each pixel"
        );
        self.gl.check("reading the kernel's output")
    }
}
