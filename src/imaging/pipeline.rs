//! Runs a chain on pictures of any size and kind, keeping its sessions from one to the next.

use super::chain::{Chain, PictureInfo, Route};
use super::look::{Look, Steady};
use super::{Denoise, Effect};
use crate::api::device::Device;
use crate::api::session::{Pending, Session};
use crate::data::error::{Result, bail, error};
use crate::data::options::Options;
use crate::data::picture::Picture;
use crate::data::tensor::Tensor;

/// Each session holds a tile's textures.
const KEPT_ROUTES: usize = 3;

/// All that `fragconv upscale` does to pixels.
///
/// ```
/// use fragconv::imaging::{Chain, ChainOptions, Link, Pipeline, Size};
/// use fragconv::{Device, Options, Picture, Samples};
///
/// let mut options = ChainOptions::default();
/// options.size = Some(Size::Scale(1.5));
/// let chain = Chain::new(vec![Link::BuiltIn], &options)?;
/// let mut pipeline = Pipeline::new(&chain, Some(&Device::open()?), &Options::new())?;
/// let large = pipeline.apply(&Picture::new(4, 2, 1, Samples::U8(vec![128; 8]))?)?;
/// assert_eq!((large.width(), large.height()), (6, 3));
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(Debug)]
pub struct Pipeline(Prepared);

/// The effects for one kind of picture, each with its session.
type Stages = (Route, Look, Vec<(Effect, Session)>);

/// A pipeline that is ready for one picture, or for the frames of one video or animation.
#[derive(Debug)]
pub struct Prepared {
    chain: Chain,
    device: Option<Device>,
    options: Options,
    info: PictureInfo,
    steady: Steady,
    /// The last is in use.
    kept: Vec<Stages>,
}

impl Pipeline {
    /// With no device, it runs on the `cpu` engine. Ranges that the chain's networks leave open are found by a trial.
    ///
    /// # Errors
    /// As [`Effect::with_found_levels`].
    pub fn new(chain: &Chain, device: Option<&Device>, options: &Options) -> Result<Self> {
        let mut chain = chain.clone();
        for (effect, name) in chain.effects.iter_mut().flatten() {
            let Some(name) = name else { continue };
            let found = effect.with_found_levels(&mut Session::on(device, effect.model(), options)?);
            *effect = found.map_err(|error| error.within(name))?;
        }
        let (info, steady, kept) = Default::default();
        Ok(Self(Prepared { chain, device: device.cloned(), options: options.clone(), info, steady, kept }))
    }

    /// Gets ready for a picture or for frames of this width and height, and also gives those of the results.
    ///
    /// # Errors
    /// If the size that was asked for cannot be reached, or is past 2<sup>30</sup> pixels.
    pub fn prepare(&mut self, size: [usize; 2], info: &PictureInfo) -> Result<(&mut Prepared, [usize; 2])> {
        let ((route, size), prepared) = (self.0.chain.route(size, info)?, &mut self.0);
        (prepared.info, prepared.steady) = (*info, Steady::default());
        let likely = Look::Photo(info.jpeg_quality.map(Denoise::for_jpeg).unwrap_or_default());
        prepared.open(route, prepared.chain.fixed_look().unwrap_or(likely))?;
        prepared.first().1.set_state(Vec::new());
        Ok((prepared, size))
    }

    /// Runs a picture of which nothing more is known.
    ///
    /// # Errors
    /// As [`Pipeline::prepare`] and [`Effect::apply`].
    pub fn apply(&mut self, picture: &Picture) -> Result<Picture> {
        self.prepare([picture.width(), picture.height()], &PictureInfo::default())?.0.submit(picture)?.collect()
    }
}

impl Prepared {
    fn open(&mut self, route: Route, look: Look) -> Result<()> {
        let entry = match self.kept.iter().position(|known| (known.0, known.1) == (route, look)) {
            Some(index) => self.kept.remove(index),
            None => {
                self.kept.drain(..self.kept.len().saturating_sub(KEPT_ROUTES - 1));
                let open = |effect: Effect| {
                    Session::on(self.device.as_ref(), effect.model(), &self.options).map(|session| (effect, session))
                };
                (route, look, self.chain.effects(route, look)?.into_iter().map(open).collect::<Result<_>>()?)
            }
        };
        self.kept.push(entry);
        Ok(())
    }

    fn in_use(&mut self) -> &mut Stages {
        self.kept.last_mut().expect("preparing has opened some")
    }

    fn follow_look(&mut self) -> Result<()> {
        let route = self.in_use().0;
        self.steady.look.map_or(Ok(()), |look| self.open(route, look))
    }

    /// Chooses the built-in upscaler's weights by the pixels, as [`Prepared::submit`] does. Among frames, the choice
    /// changes only once a dozen in a row disagree with it.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn look_at(&mut self, picture: &Picture) -> Result<()> {
        let (before, remembers) = (self.steady.look, self.first().0.lookahead.is_some());
        // State lies in one session, so a chain that has any keeps to its first look.
        if before.is_none() || !remembers {
            let seen = self.chain.fixed_look().or_else(|| Look::of(picture, self.info.yuv, self.info.jpeg_quality));
            self.steady.see(seen.or(remembers.then_some(Look::Photo(Denoise::None))));
        }
        match self.steady.look.filter(|_| self.steady.look != before) {
            Some(Look::PixelArt) => log::debug!("it is pixel art, which keeps its hard edges"),
            Some(Look::Photo(level)) if level != Denoise::None || before.is_some() => {
                log::debug!("denoising: {level:?}")
            }
            _ => {}
        }
        self.follow_look()
    }

    /// As [`Effect::submit`].
    ///
    /// # Errors
    /// Likewise.
    pub fn submit(&mut self, picture: &Picture) -> Result<Pending<Picture>> {
        self.look_at(picture)?;
        if !self.info.is_video {
            self.first().1.set_state(Vec::new());
        }
        let ((effect, session), rest) = self.in_use().2.split_first_mut().expect("a chain has an effect");
        let first = effect.submit(session, picture)?;
        rest.iter_mut().try_fold(first, |pending, (effect, session)| effect.submit(session, &pending.collect()?))
    }

    /// The one session that does it all, for [`Session::run_texture`].
    ///
    /// # Errors
    /// If pictures must be cut into windows or pass through main memory, as for a network of fixed size.
    #[doc(hidden)]
    pub fn for_textures(&mut self) -> Result<&mut Session> {
        match &mut self.in_use().2[..] {
            [(effect, session)] if !effect.has_fixed_size() => Ok(session),
            _ => bail!(Unsupported, "the network has its size built in, so it takes pictures only from main memory"),
        }
    }

    /// The effect that holds the networks, and its session.
    pub fn first(&mut self) -> &mut (Effect, Session) {
        &mut self.in_use().2[0]
    }

    /// As [`FrameModel::lookahead`](super::FrameModel::lookahead), for a video.
    pub fn lookahead(&mut self) -> usize {
        self.first().0.lookahead.unwrap_or(0)
    }

    /// All that the results of later frames depend on in those so far.
    ///
    /// # Errors
    /// As [`Session::state`].
    pub fn state(&mut self) -> Result<Vec<Tensor>> {
        let mut state = self.first().1.state()?;
        state.push(Tensor::new([2], self.steady.to_numbers())?);
        Ok(state)
    }

    /// Goes on from what [`Prepared::state`] gave for the same chain and video.
    ///
    /// # Errors
    /// If `state` is not that, or the driver fails.
    pub fn set_state(&mut self, mut state: Vec<Tensor>) -> Result<()> {
        let steady = state.pop().and_then(|last| last.data().try_into().ok().map(Steady::from_numbers));
        self.steady = steady.ok_or_else(|| error!(Invalid, "this is not the state of a pipeline"))?;
        self.follow_look().map(|()| self.first().1.set_state(state))
    }
}
