//! Runs a chain on pictures of any size and kind, keeping its sessions from one to the next.

use super::chain::{Chain, PictureInfo, Route};
use super::{Denoise, Effect};
use crate::api::device::Device;
use crate::api::session::{Pending, Session};
use crate::data::error::{Result, bail};
use crate::data::options::Options;
use crate::data::picture::Picture;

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
pub struct Pipeline {
    chain: Chain,
    device: Option<Device>,
    options: Options,
    /// The last was used last.
    kept: Vec<(Route, Prepared)>,
}

/// A pipeline's effects for one kind of picture, each with its session.
#[derive(Debug)]
pub struct Prepared(Vec<(Effect, Session)>);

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
        Ok(Self { chain, device: device.cloned(), options: options.clone(), kept: Vec::new() })
    }

    /// Gets ready for pictures of this width and height, and also gives those of their results.
    ///
    /// # Errors
    /// If the size that was asked for cannot be reached, or is past 2<sup>30</sup> pixels.
    pub fn prepare(&mut self, size: [usize; 2], info: &PictureInfo) -> Result<(&mut Prepared, [usize; 2])> {
        let (route, size) = self.chain.route(size, info)?;
        if route.denoise != Denoise::None {
            log::debug!("denoising: {:?}", route.denoise);
        }
        let entry = match self.kept.iter().position(|(known, _)| *known == route) {
            Some(index) => self.kept.remove(index),
            None => {
                self.kept.drain(..self.kept.len().saturating_sub(KEPT_ROUTES - 1));
                let open = |effect: Effect| {
                    Session::on(self.device.as_ref(), effect.model(), &self.options).map(|session| (effect, session))
                };
                (route, Prepared(self.chain.effects(route)?.into_iter().map(open).collect::<Result<_>>()?))
            }
        };
        Ok((&mut self.kept.push_mut(entry).1, size))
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
    /// As [`Effect::submit`].
    ///
    /// # Errors
    /// Likewise.
    pub fn submit(&mut self, picture: &Picture) -> Result<Pending<Picture>> {
        let ((effect, session), rest) = self.0.split_first_mut().expect("a chain has an effect");
        let first = effect.submit(session, picture)?;
        rest.iter_mut().try_fold(first, |pending, (effect, session)| effect.submit(session, &pending.collect()?))
    }

    /// The one session that does it all, for [`Session::run_texture`].
    ///
    /// # Errors
    /// If pictures must be cut into windows or pass through main memory, as for a network of fixed size.
    #[doc(hidden)]
    pub fn for_textures(&mut self) -> Result<&mut Session> {
        match &mut self.0[..] {
            [(effect, session)] if !effect.has_fixed_size() => Ok(session),
            _ => bail!(Unsupported, "the network has its size built in, so it takes pictures only from main memory"),
        }
    }

    /// The effect that holds the networks, and its session.
    pub fn first(&mut self) -> &mut (Effect, Session) {
        &mut self.0[0]
    }
}
