//! What a driver can do, as plain data, so that plans can be made and tested for drivers that are not here.

use super::error::{Result, ensure};
use super::options::{Engine, Profile};
use super::policy::Policy;
use super::texture::Area;

/// A level of OpenGL or OpenGL ES, which also fixes the GLSL dialect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Level {
    pub es: bool,
    pub version: (u32, u32),
}

impl Level {
    pub fn of(profile: Profile) -> Self {
        let (es, version) = match profile {
            Profile::Gl30 => (false, (3, 0)),
            Profile::Gl31 => (false, (3, 1)),
            Profile::Gl33 => (false, (3, 3)),
            Profile::Gl43 => (false, (4, 3)),
            Profile::Es30 => (true, (3, 0)),
            Profile::Es31 => (true, (3, 1)),
        };
        Self { es, version }
    }

    /// Whether this level has a feature that came with `desktop` and with `es`.
    pub fn has(self, desktop: (u32, u32), es: (u32, u32)) -> bool {
        self.version >= if self.es { es } else { desktop }
    }

    pub fn has_compute(self) -> bool {
        self.has((4, 3), (3, 1))
    }

    /// What follows `#version`. Nothing newer than compute shaders is ever needed.
    pub fn glsl(self) -> &'static str {
        match (self.es, self.version) {
            (true, (3, 0)) => "300 es",
            (true, _) => "310 es",
            (false, (3, 0)) => "130",
            (false, (3, 1)) => "140",
            (false, (3, 2)) => "150",
            _ if self.has_compute() => "430",
            _ => "330",
        }
    }
}

impl std::fmt::Display for Level {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "OpenGL {}{}.{}", if self.es { "ES " } else { "" }, self.version.0, self.version.1)
    }
}

/// What an occlusion query tells of a draw.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Counts {
    /// How many fragments it wrote.
    Exact,
    /// Whether it wrote any.
    Any,
    /// Nothing.
    None,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Caps {
    pub level: Level,
    pub renderer: String,
    /// The driver runs shaders on the CPU. This is for people; what follows from it is in the policy.
    pub software: bool,
    pub texture_size: usize,
    pub array_layers: usize,
    pub draw_buffers: usize,
    /// How many `vec4` uniforms a fragment shader may have.
    pub uniform_vectors: usize,
    /// The largest uniform block in bytes; zero where there are none.
    pub block_bytes: usize,
    pub block_alignment: usize,
    pub rectangle_textures: bool,
    /// Buffer textures can be long enough for any list.
    pub buffer_lists: bool,
    /// 32-bit floats can be drawn to. Where they cannot, 16-bit floats can.
    pub float_targets: bool,
    pub float_blending: bool,
    pub counts: Counts,
    pub program_binaries: bool,
    pub debug_output: bool,
    pub policy: Policy,
}

impl Caps {
    /// The least that the specification of a level promises, plus float targets on ES.
    pub fn weakest(profile: Profile) -> Self {
        let level = Level::of(profile);
        let (texture_size, array_layers) = match profile {
            Profile::Gl43 => (16384, 2048),
            Profile::Es30 | Profile::Es31 => (2048, 256),
            _ => (1024, 256),
        };
        Self {
            level,
            renderer: profile.to_string(),
            software: false,
            texture_size,
            array_layers,
            draw_buffers: if level.es { 4 } else { 8 },
            uniform_vectors: if level.es { 224 } else { 256 },
            block_bytes: if profile == Profile::Gl30 { 0 } else { 16384 },
            block_alignment: 256,
            rectangle_textures: !level.es && profile != Profile::Gl30,
            buffer_lists: false,
            float_targets: true,
            float_blending: !level.es,
            counts: if level.es { Counts::Any } else { Counts::Exact },
            program_binaries: false,
            debug_output: profile == Profile::Gl43,
            policy: Policy::GPU,
        }
    }

    /// What is left of these capabilities when the driver acts as the weakest of a level.
    ///
    /// The limits hold even where the dialect cannot. Desktop OpenGL stands in for an ES that a context of our `own`
    /// could not be had for, and GLSL 1.50 for an older one that the driver no longer `speaks`.
    pub fn limited_to(self, profile: Profile, own: bool, speaks: impl Fn(Level) -> bool) -> Result<Self> {
        let weakest = Self::weakest(profile);
        let level = match weakest.level {
            level if level.es && !self.level.es && own => {
                Level::of(if level.has_compute() { Profile::Gl43 } else { Profile::Gl33 })
            }
            level if !self.level.es && level.version < (3, 2) && !level.es && !speaks(level) => {
                Level { es: false, version: (3, 2) }
            }
            level => level,
        };
        ensure!(
            self.level.es == level.es && self.level.version >= level.version,
            Unsupported,
            "the profile {profile} needs {}; this driver offers {} ({})",
            weakest.level,
            self.level,
            self.renderer
        );
        Ok(Self {
            level,
            renderer: self.renderer,
            counts: self.counts,
            software: self.software,
            policy: self.policy.plain(),
            texture_size: self.texture_size.min(weakest.texture_size),
            array_layers: self.array_layers.min(weakest.array_layers),
            draw_buffers: self.draw_buffers.min(weakest.draw_buffers),
            block_alignment: self.block_alignment.max(weakest.block_alignment),
            float_targets: self.float_targets,
            float_blending: self.float_blending && weakest.float_blending,
            debug_output: self.debug_output && weakest.debug_output,
            ..weakest
        })
    }

    /// A viewport with room for a whole triangle around `area`, on a software renderer. That would cut one that
    /// overhangs in two, and shade each 4x4 square on the cut twice.
    pub fn roomy_viewport(&self, area: Area) -> Option<[i32; 4]> {
        let fits = (area.x + 2 * area.width).max(area.y + 3 * area.height) <= self.texture_size;
        let [x, y, width, height] = area.to_array();
        (self.policy.is_software() && fits).then_some([x, y - height, 2 * width, 3 * height])
    }

    pub fn supports(&self, engine: Engine) -> Result<()> {
        ensure!(
            !engine.is_compute() || self.level.has_compute(),
            Unsupported with FragmentEngine,
            "the {engine} engine needs OpenGL 4.3 or ES 3.1; this driver offers {} ({})",
            self.level,
            self.renderer
        );
        Ok(())
    }
}
