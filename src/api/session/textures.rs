//! Runs a model from one of a host's textures to another.

use super::{Given, Session};
use crate::api::host_texture::HostTexture;
use crate::data::error::{Result, ensure, error};
use crate::data::memory::Source;
use crate::plan::HOST_UNIT;
use crate::run::runner::{InputKind, Runner};

/// It keeps the place of the first input, which is never uploaded.
const TEXTURE: &[Source] = &[Source::F32(&[])];

impl Session {
    /// Runs a model with one input and one output from one of a host's textures to another, all on the GPU. The
    /// device must be in the host's context.
    ///
    /// The model sees `[1, channels, height, width]`. A result of one channel is written as grey, one of two has no
    /// blue, and alpha is 1 unless there are four.
    ///
    /// The first call at a size compiles and allocates, and waits to check the GPU's work. Later calls only queue their
    /// draws, with checks for a dropped draw, a bad index, an overflow or a NaN. The first call after the GPU has
    /// finished such a frame draws its own, and then returns that frame's error. [`Session::finish_frames`] waits for it.
    ///
    /// ```
    /// use fragconv::{HostTexture, Session};
    ///
    /// fn each_frame(session: &mut Session, scene: u32, enlarged: u32) -> fragconv::Result<()> {
    ///     let input = HostTexture::new(scene, 640, 360).bottom_up(true);
    ///     let output = HostTexture::new(enlarged, 1280, 720).bottom_up(true);
    ///     session.run_texture(&input, &output)
    /// }
    /// ```
    ///
    /// # Errors
    /// As [`Session::run`]. Also if a texture is not what it was given as, the output has another size than
    /// [`Session::texture_output_size`], the two are the same texture, or the session is on the `cpu` engine or
    /// verifies. After an error, part of the output may have been written.
    pub fn run_texture(&mut self, input: &HostTexture, output: &HostTexture) -> Result<()> {
        ensure!(input.name != output.name, Invalid, "texture {} cannot be both the input and the output", input.name);
        ensure!(!self.options.verify, Unsupported, "verifying needs the input in main memory. Use run or run_picture");
        let surface = output.surface_for(self.texture_output_size(input)?)?;
        let Some(built) = &self.built else { unreachable!("the graph was just built") };
        with_bound(input, &mut self.runner, |runner| runner.draw_frame(&built.sources(TEXTURE), output.name, surface))
    }

    /// Waits for the frames that [`Session::run_texture`] has queued.
    ///
    /// # Errors
    /// The first that those frames had, and that no call has returned yet.
    pub fn finish_frames(&mut self) -> Result<()> {
        self.runner.frames.check_finished(0)
    }

    /// The width and height that [`Session::run_texture`] needs of its output, given this input.
    ///
    /// # Errors
    /// If the input does not fit the model, or the model's output is not a picture.
    pub fn texture_output_size(&mut self, input: &HostTexture) -> Result<(usize, usize)> {
        let declared = self.model.inputs().first().and_then(|port| match port.shape()? {
            &[_, channels, _, _] => channels,
            _ => None,
        });
        let (surface, channels) = (input.surface()?, input.channels.or(declared).unwrap_or(3));
        ensure!(
            (1..=4).contains(&channels),
            Invalid,
            "a texture has 1 to 4 channels, but the model is to read {channels}"
        );
        let given = Given::Picture([1, channels, surface.height, surface.width], InputKind::Texture(surface));
        let built = self.build(smallvec::smallvec![given], TEXTURE, &mut |runner, sources| {
            with_bound(input, runner, |runner| runner.run(sources, &mut None))
        })?;
        let [.., height, width] = built.outputs[0].whole;
        Ok((width, height))
    }
}

fn with_bound<T>(input: &HostTexture, runner: &mut Runner, work: impl FnOnce(&mut Runner) -> Result<T>) -> Result<T> {
    let refusal = || error!(Unsupported, "the cpu engine cannot read or write textures. Choose another engine");
    let gl = runner.gl().cloned().ok_or_else(refusal)?;
    let _entered = gl.enter()?;
    gl.bind_borrowed(input.name, input.surface()?, HOST_UNIT).and_then(|()| work(runner))
}
