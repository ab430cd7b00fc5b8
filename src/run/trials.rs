//! Tries what a driver claims, wherever a wrong guess would give wrong numbers. Each trial is a tiny draw.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::exec::TestDraw;
use crate::data::caps::{Caps, Counts};
use crate::data::error::Result;
use crate::data::policy::Policy;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::driver::cache::Cache;
use crate::driver::{Framebuffer, Geometry, Gl, Pixels, Program, Query, Texture};
use crate::plan::glsl::{NoParameters, Shaders};

/// Only 32-bit floats can tell one from one and this.
const TINY: f32 = 1.0 / (1 << 21) as f32;
const CACHED_AS: &str = "trials-1";

/// What of a driver's claims held.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    draws: bool,
    exact_shaders: bool,
    float_targets: bool,
    float_blending: bool,
    rectangle_textures: bool,
    draw_buffers: usize,
    counts: Counts,
    /// It is a software renderer, though its name does not say so.
    #[serde(default)]
    unnamed_software: bool,
}

impl Findings {
    /// A host's context is tried every time: the host may have wrapped its functions, or be running a query. So is
    /// llvmpipe with its own shaders: the trials leave a sampler behind, which is part of their key in Mesa's cache.
    pub fn of(gl: &Rc<Gl>, keeps_policy: bool) -> Result<Self> {
        let is_tried_again = gl.is_guest() || (keeps_policy && gl.caps.policy.is_llvmpipe());
        let cache = if is_tried_again { Cache::default() } else { gl.cache() };
        if let Some(findings) = cache.read(CACHED_AS).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(findings);
        }
        let _entered = gl.enter()?;
        let mut test_draw = TestDraw::new(gl)?;
        let findings = test_draw.succeeds().then(|| Trials::all(gl)).transpose()?;
        // If draws have stopped meanwhile, the trials show nothing but that.
        Ok(match findings.filter(|_| test_draw.succeeds()) {
            Some(findings) => {
                cache.write(CACHED_AS, &serde_json::to_vec(&findings).unwrap_or_default());
                findings
            }
            None => Self { draws: false, ..Self::claimed(gl) },
        })
    }

    fn claimed(gl: &Gl) -> Self {
        let Caps { float_targets, float_blending, rectangle_textures, draw_buffers, counts, .. } = gl.caps;
        Self {
            draws: true,
            exact_shaders: true,
            float_targets,
            float_blending,
            rectangle_textures,
            draw_buffers,
            counts,
            unnamed_software: false,
        }
    }

    /// Takes what failed out of the capabilities, and notes that.
    pub fn apply(mut self, gl: &mut Gl) {
        let caps = &mut gl.caps;
        if self.unnamed_software {
            (caps.software, caps.policy) = (true, Policy::SOFTWARE);
        }
        // On an ES host, which its counts betray, virgl imitates rectangle textures. While one is bound it mistranslates
        // new shaders, and the context is dead from then on, so this cannot be tried.
        self.rectangle_textures &= !(caps.renderer.starts_with("virgl") && self.counts != Counts::Exact);
        let notes = [
            (caps.float_targets != self.float_targets, "32-bit float targets lose digits, so 16-bit ones are used"),
            (
                caps.float_blending != self.float_blending,
                "floats do not blend exactly, so partial sums pass between two textures",
            ),
            (
                caps.rectangle_textures != self.rectangle_textures,
                "rectangle textures read wrongly, so 2D ones are used",
            ),
            (
                caps.draw_buffers != self.draw_buffers,
                "not every draw buffer can take floats at once, so fewer are used",
            ),
            (
                caps.counts != self.counts && self.counts == Counts::Any,
                "occlusion counts are inexact, so they only show whether a draw wrote anything",
            ),
            (
                self.counts == Counts::None,
                "occlusion queries tell nothing, so a texel of each draw is read back, which is slow",
            ),
        ];
        gl.workarounds = notes.iter().filter(|(applies, _)| *applies).map(|&(_, note)| note.to_owned()).collect();
        (caps.float_targets, caps.rectangle_textures) = (self.float_targets, self.rectangle_textures);
        (caps.draw_buffers, caps.counts) = (self.draw_buffers, self.counts);
        // A draw that adds to its target cannot be told from one that did nothing by a mark that it overwrites.
        caps.float_blending = self.float_blending && self.counts != Counts::None;
        // An image must have just the format that its shader names, which is then no longer certain.
        caps.policy = if self.float_targets { caps.policy } else { caps.policy.plain() };
        gl.defect = match self {
            Self { draws: false, .. } => Some("the driver dropped a draw of one texel: it draws nothing"),
            Self { exact_shaders: false, .. } => {
                Some("the driver's shaders do not read and compute 32-bit floats exactly")
            }
            _ => None,
        };
    }
}

#[derive(Serialize, Hash)]
struct Parameters {
    rectangle: bool,
    targets: usize,
}

struct Trials<'a> {
    gl: &'a Rc<Gl>,
    geometry: Geometry,
    shaders: Shaders,
}

impl<'a> Trials<'a> {
    fn all(gl: &'a Rc<Gl>) -> Result<Findings> {
        let mut trials = Self { gl, geometry: Geometry::new(gl)?, shaders: Shaders::new(&gl.caps) };
        let mut found = Findings::claimed(gl);
        // A browser may hide the renderer's name, and a GPU's shaders take a CPU five times as long as its own.
        let is_unknown = cfg!(target_family = "wasm") && gl.caps.policy == Policy::GPU;
        found.unnamed_software = is_unknown && trials.interpolates_in_floats()?;
        let (mut program, _given) = trials.bound(TextureKind::Plain, 1)?;
        found.exact_shaders = trials.computes_exactly(&mut program)?;
        if gl.can_count_fragments() {
            found.counts = trials.counts(&mut program)?;
        }
        let stores = |trials: &Self, program: &mut Program, mode| {
            [Format::R32F, Format::Rgba32F]
                .iter()
                .all(|&format| trials.stores(program, TextureKind::Array, format, 1, mode))
        };
        found.float_targets &= stores(&trials, &mut program, Mode::Triangle);
        found.float_blending &= found.float_targets && stores(&trials, &mut program, Mode::Blend);

        let format = if found.float_targets { Format::Rgba32F } else { Format::Rgba16F };
        let mut works = |given, target, format, targets| {
            let bound = trials.bound(given, targets);
            bound
                .is_ok_and(|(mut program, _given)| trials.stores(&mut program, target, format, targets, Mode::Triangle))
        };
        found.rectangle_textures =
            found.rectangle_textures && works(TextureKind::Rectangle, TextureKind::Rectangle, format, 1);
        while found.draw_buffers > 1 && !works(TextureKind::Plain, TextureKind::Array, format, found.draw_buffers) {
            found.draw_buffers /= 2;
        }
        Ok(found)
    }

    /// The trials' program, and the texture that it reads one plus [`TINY`] from.
    fn bound(&mut self, kind: TextureKind, targets: usize) -> Result<(Program, Texture)> {
        let parameters = Parameters { rectangle: kind == TextureKind::Rectangle, targets };
        let mut program = Program::compile(self.gl, &*self.shaders.get("probe/trial", false, &parameters)?)?;
        let given = Texture::new(self.gl, TextureSpec { kind, format: Format::R32F, width: 3, height: 1, layers: 1 })?;
        given.write(0, Area::of([1, 3]), Pixels::Floats(&[7.0, 1.0 + TINY, 9.0]));
        given.bind(1);
        program.bind();
        program.set("given", &Uniform::Int(1));
        Ok((program, given))
    }

    /// A texture of zeros, with its framebuffer bound.
    fn target(&self, kind: TextureKind, format: Format, area: Area, layers: usize) -> Result<(Framebuffer, Texture)> {
        let texture =
            Texture::new(self.gl, TextureSpec { kind, format, width: area.width, height: area.height, layers })?;
        let framebuffer = Framebuffer::new(&texture, 0..layers)?;
        framebuffer.clear();
        Ok((framebuffer, texture))
    }

    fn draw(&self, program: &mut Program, [less, scale]: [f32; 2], area: Area, mode: Mode) {
        program.set("less", &Uniform::Float(less));
        program.set("scale", &Uniform::Float(scale));
        self.geometry.draw(area, mode);
    }

    /// The difference is blown up to a fifth, which a target of bytes holds whatever float targets do.
    fn computes_exactly(&self, program: &mut Program) -> Result<bool> {
        let (area, mut texel) = (Area::of([1, 1]), [0; 4]);
        let (framebuffer, _target) = self.target(TextureKind::Plain, Format::Rgba8, area, 1)?;
        self.draw(program, [1.0, 0.2 / TINY], area, Mode::Triangle);
        framebuffer.read_bytes(area, &mut texel);
        Ok(texel[0].abs_diff(51) <= 1)
    }

    fn interpolates_in_floats(&mut self) -> Result<bool> {
        let program = Program::compile(self.gl, &*self.shaders.get("probe/interpolation", false, &NoParameters {})?)?;
        let (area, mut texel) = (Area::of([1, 1]), [0; 4]);
        let (framebuffer, _target) = self.target(TextureKind::Plain, Format::Rgba8, area, 1)?;
        let spec = TextureSpec { kind: TextureKind::Plain, format: Format::R16F, width: 2, height: 1, layers: 1 };
        let ramp = Texture::new(self.gl, spec)?;
        ramp.write(0, Area::of([1, 2]), Pixels::Floats(&[0.0, 1.0]));
        ramp.bind_interpolating();
        program.bind();
        self.geometry.draw(area, Mode::Triangle);
        framebuffer.read_bytes(area, &mut texel);
        Ok(texel[0].abs_diff(128) <= 8)
    }

    fn counts(&self, program: &mut Program) -> Result<Counts> {
        let (small, large, query) = (Area::of([3, 5]), Area::of([211, 317]), Query::new(self.gl)?);
        let _target = self.target(TextureKind::Plain, Format::Rgba8, large, 1)?;
        let counted = [(small, 0.0), (large, 0.0), (small, 2.0)].map(|(area, less)| {
            query.count(|| self.draw(program, [less, 1.0], area, Mode::Triangle));
            query.result()
        });
        Ok(match counted {
            _ if self.gl.check("counting fragments").is_err() => Counts::None,
            _ if counted == [small.texels(), large.texels(), 0] => self.gl.caps.counts,
            [(1..), (1..), 0] => Counts::Any,
            _ => Counts::None,
        })
    }

    /// Whether the last of `targets` ends up with one plus [`TINY`]: drawn whole, or else blended from two parts.
    fn stores(&self, program: &mut Program, kind: TextureKind, format: Format, targets: usize, mode: Mode) -> bool {
        let (area, mut texel) = (Area::of([1, 1]), [0.0; 4]);
        let mut attempt = || {
            let (_framebuffer, target) = self.target(kind, format, area, targets)?;
            if mode == Mode::Blend {
                self.draw(program, [1.0, 1.0], area, Mode::Triangle);
            }
            self.draw(program, [if mode == Mode::Blend { TINY } else { 0.0 }, 1.0], area, mode);
            Framebuffer::new(&target, targets - 1..targets)?.read(area, target.read_lanes(), &mut texel);
            self.gl.check("trying the driver")
        };
        attempt().is_ok() && texel[0] == if format.is_half() { 1.0 } else { 1.0 + TINY }
    }
}
