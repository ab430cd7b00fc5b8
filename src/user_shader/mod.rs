//! A user's own fragment shader, over named inputs and outputs.

mod canvas;
mod compile;
mod reduce;
mod source;
mod transfer;
mod uniforms;

use std::rc::Rc;

use self::canvas::{Canvas, area_of};
pub use self::reduce::Reduction;
use self::source::{Output, Source};
use self::uniforms::Parameter;
use crate::api::device::Device;
use crate::data::caps::Counts;
use crate::data::error::{Result, bail, ensure, error};
use crate::data::op::chunks;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::Area;
use crate::driver::cache::Cache;
use crate::driver::{Framebuffer, Geometry, Gl, Program, Query, Texture};
use crate::plan::glsl::Shaders;
use crate::run::exec::{Programs, TestDraw};

/// The texture units that every driver has.
const MAX_INPUTS: usize = 16;
const MAX_OUTPUTS: usize = 256;
const MAX_SOURCE_BYTES: usize = 1 << 20;
/// The most texels between two flushes. What a texel costs is not known, and a watchdog times each batch.
const BATCH_TEXELS: usize = 1 << 20;

/// A fragment shader of your own, run once for each pixel of its outputs.
///
/// The source is GLSL in the style of version 1.30, and `#version` is optional. Each `uniform sampler2D` is an
/// input, each other `uniform` a parameter, and each `out float`, `vec2`, `vec3` or `vec4` an output. Row 0 of every
/// input and output is where `gl_FragCoord.y` is 0.5. Inputs are not filtered, and `texture` clamps at their edges.
/// An output that is not written, or whose pixel is discarded, is zero.
///
/// ```
/// use fragconv::{Device, Kernel, Reduction, Tensor};
///
/// let source = "
///     uniform sampler2D x;
///     uniform float rate;
///     out float next;
///
///     void main() {
///         next = rate * texelFetch(x, ivec2(gl_FragCoord.xy), 0).r;
///     }";
/// let mut kernel = Kernel::new(&Device::open()?, source)?;
/// kernel.set_input("x", &Tensor::new([1, 3], vec![1.0, 2.0, 3.0])?)?;
/// kernel.set_uniform("rate", &[2.0])?;
/// kernel.feed_back("next", "x")?;
/// kernel.run(10)?;
/// assert_eq!(kernel.read("next")?.data(), [1024.0, 2048.0, 3072.0]);
/// assert_eq!(kernel.reduce("next", Reduction::Sum)?, [6144.0]);
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Kernel {{ inputs: {:?}, outputs: {:?}, .. }}", Vec::from_iter(self.inputs()), Vec::from_iter(self.outputs()))]
pub struct Kernel {
    gl: Rc<Gl>,
    shaders: Shaders,
    geometry: Geometry,
    /// One for each set of outputs that fits the draw buffers.
    programs: Vec<Program>,
    inputs: Vec<Input>,
    parameters: Vec<Parameter>,
    outputs: Vec<Output>,
    discards: bool,
    size: Option<Area>,
    /// What the last draw wrote, and with feedback what the next will: a draw may not sample what it writes.
    front: Option<Canvas>,
    back: Option<Canvas>,
    /// Counts the last run's fragments, and how many there must at least have been.
    draw_check: (Query, usize),
    /// Vouches for the draws that no query counts: reductions, and those that discard.
    test_draw: TestDraw,
    /// For copies and reductions. Each attaches what it needs to the framebuffer.
    own_programs: Programs,
    framebuffer: Rc<Framebuffer>,
    /// For the partial results of a reduction.
    scratch: Vec<Texture>,
}

struct Input {
    name: String,
    /// Some program reads it.
    needed: bool,
    texture: Option<Texture>,
    /// The output that takes the texture's place after the next draw.
    fed_by: Option<usize>,
    /// No draw has read the texture yet.
    fresh: bool,
}

/// Where `name` is among `names`.
fn find<'a>(kind: &str, name: &str, names: impl Iterator<Item = &'a str>) -> Result<usize> {
    let names: Vec<_> = names.collect();
    names.iter().position(|&known| known == name).ok_or_else(|| {
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        error!(Invalid, "the kernel has no {kind} named {name:?}; it has {known}")
    })
}

/// What the last draw wrote to an output, and how many lanes of it count.
fn drawn<'a>(front: &'a Option<Canvas>, outputs: &[Output], name: &str) -> Result<(&'a Texture, usize)> {
    let index = find("output", name, outputs.iter().map(|output| output.name.as_str()))?;
    let front =
        front.as_ref().ok_or_else(|| error!(Invalid, "the output {name:?} has no values until the kernel has run"))?;
    Ok((&front.textures[index], outputs[index].lanes))
}

impl Kernel {
    /// Compiles `source`. More outputs than the driver has draw buffers take more programs and more draws.
    ///
    /// # Errors
    /// If the source does not compile; the message gives its own line numbers and quotes the lines. Also past 16
    /// inputs, 256 outputs or a mebibyte of text.
    pub fn new(device: &Device, source: &str) -> Result<Self> {
        let bytes = source.len();
        ensure!(bytes <= MAX_SOURCE_BYTES, TooLarge, "a kernel has at most {MAX_SOURCE_BYTES} bytes, not {bytes}");
        let text = source::normalised(source);
        let source = Source::parse(&text)?;
        for (kind, count, most) in
            [("inputs", source.inputs.len(), MAX_INPUTS), ("outputs", source.outputs.len(), MAX_OUTPUTS)]
        {
            ensure!(count <= most, TooLarge, "a kernel has at most {most} {kind}, not {count}");
        }
        let gl = device.gl.clone();
        gl.ensure_sound()?;
        let _entered = gl.enter()?;
        if !gl.caps.float_targets {
            log::warn!("this driver cannot draw to 32-bit floats, so the kernel's outputs are stored in f16");
        }
        let mut shaders = Shaders::new(&gl.caps);
        let mut programs = compile::programs(&gl, &mut shaders, &source, &text)?;
        for program in &mut programs {
            program.bind();
            (0..).zip(&source.inputs).for_each(|(unit, name)| program.set(name, &Uniform::Int(unit)));
        }
        let (samplers, others): (Vec<_>, Vec<_>) = programs
            .iter()
            .flat_map(Program::active_uniforms)
            .partition(|uniform| source.inputs.contains(&uniform.name));
        if let Some(other) = others.iter().find(|uniform| uniform.kind.is_none()) {
            bail!(
                Unsupported,
                "the uniform {:?} cannot be set: it is not a scalar, a vector, a square matrix or a plain `uniform sampler2D`",
                other.name
            );
        }
        let input = |name: String| {
            let needed = samplers.iter().any(|sampler| sampler.name == name);
            Input { name, needed, texture: None, fed_by: None, fresh: false }
        };
        Ok(Self {
            shaders,
            geometry: Geometry::new(&gl)?,
            programs,
            parameters: uniforms::parameters(&source.uniforms, &others),
            inputs: source.inputs.into_iter().map(input).collect(),
            outputs: source.outputs,
            discards: source.discards,
            size: None,
            front: None,
            back: None,
            draw_check: (Query::new(&gl)?, 0),
            test_draw: TestDraw::new(&gl)?,
            own_programs: Programs::new(&gl, &Cache::default(), None),
            framebuffer: Rc::new(Framebuffer::empty(&gl)?),
            scratch: Vec::new(),
            gl: gl.clone(),
        })
    }

    /// The names of the inputs, in the order of the source.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(|input| input.name.as_str())
    }

    /// The names of the other uniforms. A struct's members are named as in `light.colour`.
    pub fn uniforms(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|parameter| parameter.name.as_str())
    }

    /// The names of the outputs, in the order of the source.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().map(|output| output.name.as_str())
    }

    /// Gives a uniform all its numbers: one for a scalar, a matrix column by column, an array element by element.
    /// They may be `f32`, `f64`, `i32`, `u32` or `bool`. Until it is set, a uniform is zero or what the source says.
    ///
    /// # Errors
    /// If there is no such uniform, or the numbers do not fit its type.
    pub fn set_uniform<T: Copy + Into<f64>>(&mut self, name: &str, values: &[T]) -> Result<()> {
        let index = find("uniform", name, self.uniforms())?;
        self.parameters[index].set(values.iter().map(|&value| value.into()).collect())
    }

    /// Sets the size of the outputs. By default it is that of the first of [`Kernel::inputs`] that has been set.
    ///
    /// # Errors
    /// If the size is empty, or past [`DeviceInfo::texture_size`](crate::DeviceInfo::texture_size).
    pub fn set_size(&mut self, width: usize, height: usize) -> Result<()> {
        let area = Area::of([height, width]);
        canvas::check_size(&self.gl, area).map(|()| self.size = Some(area))
    }

    /// Makes each draw read, as `input`, what the draw before it wrote to `output`. That holds from one run to the
    /// next, until the input is set again. The values stay on the GPU.
    ///
    /// # Errors
    /// If there is no such output or input, or another output already feeds the input.
    pub fn feed_back(&mut self, output: &str, input: &str) -> Result<()> {
        let (from, to) = (find("output", output, self.outputs())?, find("input", input, self.inputs())?);
        let feeder = *self.inputs[to].fed_by.get_or_insert(from);
        ensure!(feeder == from, Invalid, "the input {input:?} is already fed by {:?}", self.outputs[feeder].name);
        Ok(())
    }

    /// Draws all outputs, `iterations` times. It does not wait for the GPU.
    ///
    /// # Errors
    /// If `iterations` is zero, an input that the shader reads has not been set, there is neither an input nor a
    /// size, or the driver fails.
    pub fn run(&mut self, iterations: usize) -> Result<()> {
        ensure!(iterations > 0, Invalid, "a kernel runs at least once, not 0 times");
        if let Some(input) = self.inputs.iter().find(|input| input.needed && input.texture.is_none()) {
            bail!(Invalid, "the kernel's input {:?} has not been given", input.name);
        }
        let area = self.size.or_else(|| self.inputs.iter().find_map(|input| input.texture.as_ref().map(area_of)));
        let area = area.ok_or_else(|| error!(Invalid, "the kernel has no input to take its size from, so set one"))?;
        let _entered = self.gl.enter()?;
        self.parameters.iter_mut().for_each(|parameter| parameter.apply(&self.programs));

        self.draw_check.1 = 0;
        let mut unflushed = 0;
        for left in (0..iterations).rev() {
            // Without feedback, nothing reads the last results while the next are drawn.
            let feeds_back = self.inputs.iter().any(|input| input.fed_by.is_some());
            let spare = if feeds_back { self.back.take() } else { self.front.take() };
            let canvas = match spare.filter(|canvas| canvas.area == area) {
                Some(canvas) => canvas,
                None => Canvas::new(&self.gl, &self.outputs, area)?,
            };
            if left == 0 && !self.discards && self.gl.can_count_fragments() {
                self.draw_check.0.count(|| self.draw(&canvas, &mut unflushed));
                let texels = (area.texels() * self.programs.len()).min(i32::MAX as usize);
                self.draw_check.1 = if self.gl.caps.counts == Counts::Any { 1 } else { texels };
            } else {
                self.draw(&canvas, &mut unflushed);
            }
            self.back = self.front.replace(canvas);
            self.inputs.iter_mut().for_each(|input| input.fresh = false);
        }
        self.gl.check("running the kernel").inspect_err(|_| self.front = None)
    }

    fn draw(&self, canvas: &Canvas, unflushed: &mut usize) {
        for (unit, input) in self.inputs.iter().enumerate() {
            let fed = input.fed_by.filter(|_| !input.fresh).zip(self.front.as_ref());
            let texture = fed.map(|(output, front)| &front.textures[output]).or(input.texture.as_ref());
            texture.inspect(|texture| texture.bind(unit));
        }
        let area = canvas.area;
        for (program, framebuffer) in self.programs.iter().zip(&canvas.framebuffers) {
            program.bind();
            if self.discards {
                framebuffer.clear()
            } else {
                framebuffer.bind()
            }
            for rows in chunks(0..area.height, (BATCH_TEXELS / area.width).max(1)) {
                let band = Area { y: rows.start, height: rows.len(), ..area };
                if *unflushed + band.texels() > BATCH_TEXELS {
                    self.gl.flush();
                    *unflushed = 0;
                }
                *unflushed += band.texels();
                self.geometry.draw(band, Mode::Triangle);
            }
        }
    }
}
