//! The effects that a file goes through, which depend on its size and on how it was compressed.

use anyhow::{Result, ensure};
use fragconv::imaging::{Denoise, Edge, Effect, Yuv};
use fragconv::{Pending, Picture, Session};

use crate::files::picture::MAX_PIXELS;
use crate::jobs::engine::Backend;
use crate::support::errors::usage;

/// The most pixels of a result: the largest input, enlarged 2x.
const MAX_RESULT_PIXELS: u64 = 4 * MAX_PIXELS;
/// Each session holds a tile's textures.
const KEPT_ROUTES: usize = 3;

#[derive(Clone)]
pub enum Step {
    /// The built-in upscaler, with the weights that suit each file.
    BuiltIn,
    Effect(Effect),
}

impl Step {
    fn scale(&self) -> usize {
        if let Self::Effect(effect) = self { effect.scale() } else { 2 }
    }
}

/// The size that was asked for. The picture keeps its proportions.
#[derive(Clone, Copy)]
pub enum Size {
    Scale(f64),
    Width(u32),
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

/// What a command does to pictures and video.
pub struct Chain {
    /// They run in order, and the last that enlarges runs again until the size is reached.
    pub steps: Vec<Step>,
    pub size: Option<Size>,
    /// For the built-in upscaler's first run, whatever the file.
    pub denoise: Option<Denoise>,
}

/// What matters about a file.
#[derive(Default)]
pub struct Subject {
    pub size: [usize; 2],
    pub jpeg_quality: Option<u8>,
    pub yuv: Option<Yuv>,
    /// Video encoders want even sides.
    pub is_video: bool,
}

/// All that the effects for a file depend on.
#[derive(Clone, Copy, PartialEq)]
struct Route {
    repeats: usize,
    denoise: Denoise,
    /// What sides are rounded to, if the result is resampled.
    unit: Option<usize>,
    yuv: Option<Yuv>,
}

impl Chain {
    /// The way through, and the result's width and height.
    fn route(&self, subject: &Subject) -> Result<(Route, [usize; 2])> {
        let times = |size: [usize; 2], scale: usize| size.map(|side| side.saturating_mul(scale));
        let mut reached = self.steps.iter().fold(subject.size, |size, step| times(size, step.scale()));
        let unit = if subject.is_video { 2 } else { 1 };
        let wanted @ [width, height] = self.size.map_or(reached, |size| size.of(subject.size, unit));
        ensure!(
            (width as u64).saturating_mul(height as u64) <= MAX_RESULT_PIXELS,
            "the result would be {width}x{height}, past the limit of {} megapixels. Use a smaller scale",
            MAX_RESULT_PIXELS / 1_000_000
        );
        let mut repeats = 0;
        // Rounding to an even side is no reason for another run.
        while reached[0] + (unit - 1) < width || reached[1] + (unit - 1) < height {
            let advice = "this model does not enlarge. Add one that does, such as --model built-in";
            let last =
                self.last_enlarging().ok_or_else(|| usage(format!("{width}x{height} cannot be reached: {advice}")))?;
            (reached, repeats) = (times(reached, self.steps[last].scale()), repeats + 1);
        }
        // After another network, the blocks are no longer where the built-in one would look for them.
        let found = subject.jpeg_quality.filter(|_| matches!(self.steps[0], Step::BuiltIn)).map(Denoise::for_jpeg);
        let denoise = self.denoise.or(found).unwrap_or_default();
        Ok((Route { repeats, denoise, unit: (reached != wanted).then_some(unit), yuv: subject.yuv }, wanted))
    }

    fn last_enlarging(&self) -> Option<usize> {
        self.steps.iter().rposition(|step| step.scale() > 1)
    }

    /// One effect, or two where the resampling cannot be part of the first.
    fn effects(&self, route: Route) -> Result<Vec<Effect>> {
        let (last, mut denoise) = (self.last_enlarging(), route.denoise);
        let runs = |(index, step)| std::iter::repeat_n(step, 1 + if Some(index) == last { route.repeats } else { 0 });
        let effects = self.steps.iter().enumerate().flat_map(runs).map(|step| match step {
            Step::BuiltIn => Effect::upscaler_with(std::mem::take(&mut denoise)),
            Step::Effect(effect) => effect.clone(),
        });
        let whole = effects.reduce(|first, next| first.then(&next)).expect("a chain has a step");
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

/// Effects with their sessions, which are kept for the next file of the same kind.
pub struct Pipelines<'a> {
    chain: &'a Chain,
    backend: &'a Backend,
    /// The last was used last.
    kept: Vec<(Route, Pipeline)>,
}

pub struct Pipeline(Vec<(Effect, Session)>);

impl<'a> Pipelines<'a> {
    pub fn new(chain: &'a Chain, backend: &'a Backend) -> Self {
        Self { chain, backend, kept: Vec::new() }
    }

    /// Also gives the width and height of the result.
    pub fn get(&mut self, subject: &Subject) -> Result<(&mut Pipeline, [usize; 2])> {
        let (route, size) = self.chain.route(subject)?;
        if route.denoise != Denoise::None {
            log::debug!("denoising: {:?}", route.denoise);
        }
        let entry = match self.kept.iter().position(|(known, _)| *known == route) {
            Some(index) => self.kept.remove(index),
            None => {
                self.kept.drain(..self.kept.len().saturating_sub(KEPT_ROUTES - 1));
                let open = |effect: Effect| self.backend.session(effect.model()).map(|session| (effect, session));
                (route, Pipeline(self.chain.effects(route)?.into_iter().map(open).collect::<Result<_, _>>()?))
            }
        };
        Ok((&mut self.kept.push_mut(entry).1, size))
    }
}

impl Pipeline {
    /// Waits for all effects but the last.
    pub fn submit(&mut self, picture: &Picture) -> Result<Pending<Picture>> {
        let ((effect, session), rest) = self.0.split_first_mut().expect("a pipeline has an effect");
        let first = effect.submit(session, picture)?;
        Ok(rest.iter_mut().try_fold(first, |pending, (effect, session)| effect.submit(session, &pending.collect()?))?)
    }
}
