//! The effects that a picture goes through, which depend on its size and on its look.

use super::look::Look;
use super::{Denoise, Edge, Effect, Levels, Yuv};
use crate::api::model::Model;
use crate::data::error::{Result, ensure, error};
use crate::data::port::Port;

/// The most pixels of a result.
const MAX_PIXELS: u64 = 1 << 30;
const NO_GROWTH: &str = "this model does not enlarge";

/// One link of a [`Chain`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Link {
    /// The built-in upscaler, with the weights that suit each picture.
    BuiltIn,
    /// Any picture-to-picture network, and a name for it in messages.
    Network(String, Model),
    /// An effect as it is, such as a filter.
    Effect(Effect),
}

/// The size of a result. The picture keeps its proportions.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Size {
    /// So many times as wide and as high.
    Scale(f64),
    /// So many pixels wide.
    Width(u32),
    /// So many pixels high.
    Height(u32),
}

impl Size {
    /// The nearest width and height that are multiples of `unit`. A side that was named is exact.
    fn of(self, picture: [usize; 2], unit: usize) -> [usize; 2] {
        let (scale, named) = match self {
            Self::Scale(scale) => (scale, [scale.fract() == 0.0; 2]),
            Self::Width(width) => (f64::from(width) / picture[0] as f64, [true, false]),
            Self::Height(height) => (f64::from(height) / picture[1] as f64, [false, true]),
        };
        [0, 1].map(|axis| {
            let unit = if named[axis] { 1 } else { unit };
            ((picture[axis] as f64 * scale / unit as f64).round() as usize).max(1).saturating_mul(unit)
        })
    }
}

/// What a user may choose for a [`Chain`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChainOptions {
    /// The last link that enlarges runs again until this is reached, and the result is resampled to it.
    pub size: Option<Size>,
    /// For the built-in upscaler's first run. By default it goes by the pixels and by [`PictureInfo::jpeg_quality`], and
    /// pixel art keeps its hard edges.
    pub denoise: Option<Denoise>,
    /// The built-in upscaler is the one with a tenth of the work.
    pub fast: bool,
    /// For every network.
    pub levels: Levels,
    /// The values of further inputs, for each network that has one of the name.
    pub inputs: Vec<(String, f32)>,
}

/// What matters about a picture or a video, beyond its pixels.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PictureInfo {
    /// On libjpeg's scale, if it was a JPEG.
    pub jpeg_quality: Option<u8>,
    /// How its frames are held, unless they are grey or RGB.
    pub yuv: Option<Yuv>,
    /// Video encoders want even sides.
    pub is_video: bool,
}

/// Networks and filters that run in order, with no rounding between them. A [`Pipeline`](super::Pipeline) runs it.
#[derive(Clone, Debug)]
pub struct Chain {
    /// `None` is the built-in upscaler. A network has its name.
    pub(super) effects: Vec<Option<(Effect, Option<String>)>>,
    size: Option<Size>,
    denoise: Option<Denoise>,
    fast: bool,
}

/// All that the effects for a picture depend on, beside its look.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Route {
    repeats: usize,
    /// What sides are rounded to, if the result is resampled.
    unit: Option<usize>,
    yuv: Option<Yuv>,
}

impl ChainOptions {
    /// Refuses an option that suits none of the links.
    fn check(&self, links: &[Link]) -> Result<()> {
        let networks =
            links.iter().filter_map(|link| if let Link::Network(_, model) = link { Some(model) } else { None });
        let ports: Vec<_> = networks.flat_map(Model::inputs).collect();
        if let Some((name, _)) = self.inputs.iter().find(|(name, _)| ports.iter().all(|port| port.name() != name)) {
            let listed = Port::listed(ports);
            return Err(error!(Invalid with OtherOptions, "no model has an input named {name:?}; there are {listed}"));
        }
        let has_use = !ports.is_empty() || self.levels == Levels::default();
        ensure!(has_use, Invalid with OtherOptions, "ranges and BGR are not for the built-in model");
        let has_use = self.denoise.is_none() || links.iter().any(|link| matches!(link, Link::BuiltIn));
        ensure!(has_use, Invalid with BuiltInModel, "a level of denoising chooses the weights of the built-in model");
        let has_use = !self.fast || links.iter().any(|link| matches!(link, Link::BuiltIn));
        ensure!(has_use, Invalid with BuiltInModel, "fast chooses the smaller built-in model");
        let is_size = match self.size {
            Some(Size::Scale(scale)) => scale.is_finite() && scale > 0.0,
            size => !matches!(size, Some(Size::Width(0) | Size::Height(0))),
        };
        ensure!(is_size, Invalid with OtherOptions, "a scale, a width or a height is a number above 0");
        Ok(())
    }

    fn wrap(&self, model: &Model) -> Result<Effect> {
        let own = self.inputs.iter().filter(|(name, _)| model.inputs().iter().any(|port| port.name() == name));
        Effect::network_with(model, self.levels.clone(), &Vec::from_iter(own.map(|(name, value)| (&**name, *value))))
    }
}

impl Chain {
    /// With no links, it is the built-in upscaler.
    ///
    /// # Errors
    /// As [`Effect::network`], and if an option suits none of the links.
    pub fn new(mut links: Vec<Link>, options: &ChainOptions) -> Result<Self> {
        links.extend(links.is_empty().then_some(Link::BuiltIn));
        options.check(&links)?;
        let effect = |link| match link {
            Link::BuiltIn => Ok(None),
            Link::Network(name, model) => Ok(Some((options.wrap(&model).map_err(|it| it.within(&name))?, Some(name)))),
            Link::Effect(effect) => Ok(Some((effect, None))),
        };
        let effects = links.into_iter().map(effect).collect::<Result<_>>()?;
        let chain = Self { effects, size: options.size, denoise: options.denoise, fast: options.fast };
        if let (Some(Size::Scale(scale)), None) = (chain.size, chain.last_enlarging()) {
            ensure!(scale <= 1.0, Invalid with BuiltInModel, "a scale of {scale} cannot be reached: {NO_GROWTH}");
        }
        Ok(chain)
    }

    /// The size that was asked for.
    pub fn size(&self) -> Option<Size> {
        self.size
    }

    fn scales(&self) -> impl Iterator<Item = usize> {
        self.effects.iter().map(|link| link.as_ref().map_or(2, |(effect, _)| effect.scale()))
    }

    /// Its place and its scale.
    fn last_enlarging(&self) -> Option<(usize, usize)> {
        self.scales().enumerate().filter(|&(_, scale)| scale > 1).last()
    }

    /// The way through for a picture of this width and height, and the result's.
    pub(super) fn route(&self, picture: [usize; 2], info: &PictureInfo) -> Result<(Route, [usize; 2])> {
        let times = |size: [usize; 2], scale: usize| size.map(|side| side.saturating_mul(scale));
        let (mut reached, unit) = (self.scales().fold(picture, times), if info.is_video { 2 } else { 1 });
        let wanted @ [width, height] = self.size.map_or(reached, |size| size.of(picture, unit));
        ensure!(
            (width as u64).saturating_mul(height as u64) <= MAX_PIXELS,
            TooLarge,
            "the result would be {width}x{height}, past the limit of {} megapixels. Use a smaller scale",
            MAX_PIXELS / 1_000_000
        );
        let mut repeats = 0;
        // Rounding to an even side is no reason for another run.
        while reached[0] + (unit - 1) < width || reached[1] + (unit - 1) < height {
            let refusal = || error!(Invalid with BuiltInModel, "{width}x{height} cannot be reached: {NO_GROWTH}");
            (reached, repeats) = (times(reached, self.last_enlarging().ok_or_else(refusal)?.1), repeats + 1);
        }
        Ok((Route { repeats, unit: (reached != wanted).then_some(unit), yuv: info.yuv }, wanted))
    }

    /// The look that every picture is taken to have, unless each is to be judged.
    pub(super) fn fixed_look(&self) -> Option<Look> {
        // After another network, the damage is no longer what the picture shows.
        self.denoise.or(self.effects[0].as_ref().map(|_| Denoise::None)).map(Look::Photo)
    }

    /// One effect, or two where the resampling cannot be part of the first.
    pub(super) fn effects(&self, route: Route, look: Look) -> Result<Vec<Effect>> {
        let mut denoise = match look {
            Look::PixelArt if self.effects.len() == 1 => {
                let (size, unit) = (self.size.unwrap_or(Size::Scale(2.0)), route.unit);
                let doubled = move |picture: [usize; 2]| picture.map(|side| side * (2 << route.repeats));
                return Ok(vec![Effect::blocks(move |picture| {
                    unit.map_or(doubled(picture), |unit| size.of(picture, unit))
                })]);
            }
            Look::PixelArt => Denoise::None,
            Look::Photo(denoise) => denoise,
        };
        let last = self.last_enlarging().map(|(place, _)| place);
        let runs = |(place, link)| std::iter::repeat_n(link, 1 + if Some(place) == last { route.repeats } else { 0 });
        let effects = self.effects.iter().cloned().enumerate().flat_map(runs).map(|link| match link {
            None => Effect::built_in(std::mem::take(&mut denoise), self.fast),
            Some((effect, _)) => effect,
        });
        let whole = effects.reduce(|first, next| first.then(&next)).expect("a chain has a link");
        let effects = match self.size.zip(route.unit) {
            None => vec![whole],
            Some((size, unit)) => match whole.resized(move |picture| size.of(picture, unit)) {
                Some(resized) => vec![resized],
                None => {
                    let (copy, scale) = (Effect::filter(&"identity".parse()?, Edge::Clamp), whole.scale());
                    let resized = copy.resized(move |enlarged| size.of(enlarged.map(|side| side / scale), unit));
                    vec![whole, resized.expect("a filter has no fixed size")]
                }
            },
        };
        Ok(effects.into_iter().map(|effect| route.yuv.map_or(effect.clone(), |yuv| effect.for_video(yuv))).collect())
    }
}
