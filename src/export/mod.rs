//! Writes a picture network as a user shader for the video player mpv. This needs no GL context.
//!
//! ```
//! use fragconv::export::MpvShader;
//! use fragconv::imaging::Effect;
//!
//! let shader = MpvShader::new(&Effect::upscaler())?;
//! assert!(shader.hooks_luma() && shader.drift() < 1.0);
//! assert!(shader.text()?.contains("HOOK LUMA"));
//! # Ok::<(), fragconv::Error>(())
//! ```

// A graph holds for one size, and a shader must hold for all. So `outline` builds the graph at many sizes, `line`,
// `moves` and `blends` find the rules that they all follow, and `passes` writes those out.
mod blends;
mod line;
mod moves;
mod outline;
mod passes;
mod terms;
mod trial;

use minijinja::context;

use self::outline::Outline;
use self::passes::Pass;
use crate::data::error::{Result, bail};
use crate::imaging::Effect;
use crate::plan::glsl::render;

/// A network as fragment shaders for `mpv --glsl-shader`, which GLSL 1.30 and ES 3.00 accept.
#[derive(Clone, derive_more::Debug)]
#[debug("MpvShader {{ passes: {}, scale: {scale}, .. }}", passes.len())]
pub struct MpvShader {
    passes: Vec<Pass>,
    hooks_luma: bool,
    scale: usize,
    always: bool,
    multiply_adds: u64,
    drift: f32,
}

impl MpvShader {
    /// Lowers an effect from [`Effect::upscaler`], [`Effect::network`] or their kin.
    ///
    /// # Errors
    /// If the effect is anything else, or its network has a fixed size or a node that no pass can compute.
    pub fn new(effect: &Effect) -> Result<Self> {
        let Some(network) = &effect.bare else {
            bail!(
                Unsupported,
                "a video can have any size, so a shader takes one network that has no size built in, no alpha, and no other frames"
            );
        };
        let outline = Outline::new(network)?;
        Ok(Self {
            passes: passes::lower(&outline, network)?,
            hooks_luma: network.channels == 1,
            scale: network.scale,
            always: network.scale == 1,
            multiply_adds: outline.multiply_adds_a_pixel(),
            drift: trial::drift(network)?,
        })
    }

    /// Makes an enlarging shader run even if the window is no larger than the video.
    #[must_use]
    pub fn always(self) -> Self {
        Self { always: true, ..self }
    }

    /// The contents of the file. Only numbers come from the model.
    ///
    /// # Errors
    /// Only through a fault in fragconv.
    pub fn text(&self) -> Result<String> {
        let Self { passes, hooks_luma, scale, always, multiply_adds, .. } = self;
        let release = env!("CARGO_PKG_VERSION");
        // A model that needs 32-bit textures must be able to use them.
        let rounds = self.drift <= 1.0;
        render("export/mpv.glsl", context! { rounds, passes, hooks_luma, scale, always, multiply_adds, release })
    }

    /// Whether it works on a video's luma, and not on its RGB picture.
    pub fn hooks_luma(&self) -> bool {
        self.hooks_luma
    }

    /// The draws for each frame. mpv keeps a texture for each.
    pub fn passes(&self) -> usize {
        self.passes.len()
    }

    /// The network's multiply-adds for each pixel of the video.
    pub fn multiply_adds(&self) -> u64 {
        self.multiply_adds
    }

    /// How many levels in 255 a trial picture's result moves if tensors are stored in 16-bit floats, as mpv stores
    /// them by default. It is infinite if they overflow.
    pub fn drift(&self) -> f32 {
        self.drift
    }
}
