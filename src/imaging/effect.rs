//! A network or a filter, with the steps that make it fit any picture.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::built_in::{self, Denoise};
use super::filters::Filter;
use super::frames::FrameModel;
use super::geometry::{Margins, Sizes};
use super::levels::Levels;
use super::network::{Bare, Network};
use super::planes::{self, Edge};
use super::windows::Windows;
use super::yuv::Yuv;
use super::{alpha, settings, shape_rules};
use crate::api::model::Model;
use crate::api::session::{Pending, Session};
use crate::data::error::{Result, ensure};
use crate::data::picture::Picture;

/// The width and height of a result, given those of the picture.
type Sizing = Arc<dyn Fn([usize; 2]) -> [usize; 2] + Send + Sync>;

/// A model from pictures to pictures, for any size and for grey or colour, with or without alpha.
#[derive(Clone, derive_more::Debug)]
#[debug("Effect {{ model: {model:?}, scale: {scale}, .. }}")]
pub struct Effect {
    model: Model,
    scale: usize,
    /// Where the scale does not give the size.
    sizing: Option<Sizing>,
    /// The result's colour channels, where they are not the picture's.
    colours: Option<usize>,
    windows: Option<Windows>,
    /// If it keeps state, how many frames late its results are.
    pub(super) lookahead: Option<usize>,
    /// If it is one network, which takes any size.
    pub(crate) bare: Option<Arc<Bare>>,
    /// If it is one network of the user's, and whether its levels are known to be right.
    network: Option<Arc<(Network, AtomicBool)>>,
    last_windows: Arc<Mutex<Option<LastWindows>>>,
}

/// The width, height and channels of the last picture, and [`Windows::sight`] for it.
type LastWindows = ([usize; 3], Option<[usize; 2]>);

impl Effect {
    fn new(model: Model, scale: usize) -> Self {
        let last_windows = Arc::default();
        Self {
            model,
            scale,
            sizing: None,
            colours: None,
            windows: None,
            lookahead: None,
            bare: None,
            network: None,
            last_windows,
        }
    }

    /// Enlarges 2x with the built-in network: grey or colour, where [`Model::upscaler`] takes only luma.
    pub fn upscaler() -> Self {
        Self::upscaler_with(Denoise::None)
    }

    /// The same, with weights that also remove noise or the traces of JPEG compression.
    pub fn upscaler_with(denoise: Denoise) -> Self {
        Self::built_in(denoise, false)
    }

    /// As [`Effect::upscaler_with`], with a tenth of the work.
    pub fn fast_upscaler(denoise: Denoise) -> Self {
        Self::built_in(denoise, true)
    }

    /// Enlarges pixel art to the width and height that `size` makes of its own.
    pub(super) fn blocks(size: impl Fn([usize; 2]) -> [usize; 2] + Send + Sync + 'static) -> Self {
        let size: Sizing = Arc::new(size);
        let sizing = Some(size.clone());
        let model = planes::recipe(move |graph, picture| {
            let [width, height] = size([picture.shape()[3], picture.shape()[2]]);
            built_in::blocks(graph, picture, [height, width])
        });
        Self { sizing, ..Self::new(model, 2) }
    }

    pub(super) fn built_in(denoise: Denoise, fast: bool) -> Self {
        let network = denoise.network(fast);
        let bare = Some(Arc::new(Bare { model: network.clone(), channels: 1, scale: 2, margins: Margins::NONE }));
        let model = planes::recipe(move |graph, picture| {
            alpha::enlarge(graph, picture, [2, 0], |graph, colour| built_in::enlarge(graph, colour, &network, fast))
        });
        Self { bare, ..Self::new(model, 2) }
    }

    /// Wraps a picture-to-picture network. Its scale, channels, layouts, trimmed border and the sizes that it takes
    /// are found from its shapes, without running it. One that makes colour of grey, or grey of colour, does so to
    /// every picture. One for video becomes a [`FrameModel`], with the feedback that its names show.
    ///
    /// If `levels` leaves both ranges open, the first picture starts with a trial, and fails unless they are those of the
    /// network's types or else 0 to 1. [`Effect::with_found_levels`] takes whichever the trial shows.
    ///
    /// # Errors
    /// If the network does not map one or three channels to one or three, or four to four, at a whole scale.
    pub fn network(network: &Model, levels: Levels) -> Result<Self> {
        Self::network_with(network, levels, &[])
    }

    /// The same for a network with further inputs, such as a strength. Each is named, and filled with its value.
    ///
    /// # Errors
    /// As [`Effect::network`]; also if a name is unknown, or not exactly one input is left for the picture.
    pub fn network_with(network: &Model, levels: Levels, inputs: &[(&str, f32)]) -> Result<Self> {
        let mut feedback = FrameModel::feedback_by_name(network);
        feedback.retain(|&(_, input)| inputs.iter().all(|(name, _)| *name != network.inputs()[input].name()));
        let outputs = (0..network.outputs().len()).filter(|&output| feedback.iter().all(|link| link.0 != output));
        let frames = FrameModel::new(network, &feedback, &Vec::from_iter(outputs))?;
        let (model, lookahead) =
            (settings::bind(frames.model(), inputs)?, frames.remembers.then_some(frames.lookahead()));
        if let Some(late @ 1..) = lookahead {
            log::info!("the network is taken to see {} neighbouring frames, and to give the middle one", 2 * late + 1);
        }
        network.cpu_nodes().for_each(|(name, operator)| log::debug!("on the CPU: node {name:?} ({operator})"));
        let geometry = shape_rules::geometry(&model)?;
        let level = if matches!(geometry.sizes, Sizes::Stretched(_)) { log::Level::Info } else { log::Level::Debug };
        log::log!(level, "the network {geometry}");
        Ok(Self::of_network(Network { model, geometry, levels, lookahead }))
    }

    fn of_network(network: Network) -> Self {
        let (geometry, wrapped) = (network.geometry, network.clone());
        let model = planes::recipe(move |graph, picture| wrapped.apply(graph, picture));
        let windows = if matches!(geometry.sizes, Sizes::Fixed(_)) { Windows::Fixed } else { Windows::Fallback };
        let is_settled = !network.levels.are_open();
        Self {
            colours: Some(geometry.output.channels).filter(|&channels| channels != geometry.input.channels),
            windows: geometry.window().map(windows),
            lookahead: network.lookahead,
            bare: network.bare().map(Arc::new),
            network: Some(Arc::new((network, is_settled.into()))),
            ..Self::new(model, geometry.scale)
        }
    }

    /// This effect with the ranges that its [`Levels`] left open, as [`Levels::find`] finds them in `session`. That must
    /// have been opened with [`Effect::model`], and the result needs a session of its own. Any effect that is not just a
    /// user's network stays as it is.
    ///
    /// # Errors
    /// As [`Session::run_picture`], and if the trial leaves doubt.
    pub fn with_found_levels(&self, session: &mut Session) -> Result<Self> {
        let Some((network, _)) = self.network.as_deref() else { return Ok(self.clone()) };
        let [input, output] = network.find_ranges(session)?;
        if [&input, &output] != network.ranges().each_ref() {
            log::info!("a trial shows that the network takes {input:?} and gives {output:?}");
        }
        Ok(Self::of_network(Network { levels: network.levels.clone().input(input).output(output), ..network.clone() }))
    }

    /// Fails if a trial shows other ranges than were assumed.
    fn check_levels(&self, session: &mut Session) -> Result<()> {
        if let Some((network, is_settled)) =
            self.network.as_deref().filter(|(_, is_settled)| !is_settled.load(Ordering::Relaxed))
        {
            let found @ [input, output] = &network.find_ranges(session)?;
            ensure!(*found == network.ranges(), Invalid with InputRange, "a trial shows that the network takes {input:?} and gives {output:?}");
            session.set_state(Vec::new());
            is_settled.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Convolves each colour channel with `filter`, in two passes where it is separable.
    ///
    /// A filter with no negative weight blurs alpha too. Any other leaves alpha as it is.
    pub fn filter(filter: &Filter, edge: Edge) -> Self {
        let windows = (edge == Edge::Wrap).then(|| Windows::Wrapping([filter.height() / 2, filter.width() / 2]));
        let filter = filter.clone();
        let model = planes::recipe(move |graph, picture| alpha::filter(graph, picture, &filter, edge));
        Self { windows, ..Self::new(model, 1) }
    }

    /// This effect and then `next`, with no rounding and no trip to the CPU between them.
    #[must_use]
    pub fn then(&self, next: &Self) -> Self {
        let resizes = self.sizing.is_some() || next.sizing.is_some();
        let both = [self.clone(), next.clone()];
        let model = self.model.then(&next.model).expect("every effect has one input and one output");
        Self {
            sizing: resizes.then(|| Arc::new(move |size| both[1].size_of(both[0].size_of(size))) as Sizing),
            colours: next.colours.or(self.colours),
            lookahead: self.lookahead.into_iter().chain(next.lookahead).reduce(|a, b| a + b),
            windows: Windows::chain(self.windows, self.scale, next.windows).filter(|_| !resizes),
            ..Self::new(model, self.scale.saturating_mul(next.scale))
        }
    }

    /// This effect, with its result resampled to the width and height that `size` makes of the picture's own.
    ///
    /// It is `None` for a network of fixed size, whose windows must be joined first. Resize in a second effect then.
    ///
    /// ```
    /// let half_as_large_again = fragconv::imaging::Effect::upscaler().resized(|size| size.map(|side| side * 3 / 2));
    /// assert!(half_as_large_again.is_some());
    /// ```
    pub fn resized(&self, size: impl Fn([usize; 2]) -> [usize; 2] + Send + Sync + 'static) -> Option<Self> {
        if self.windows.is_some_and(Windows::are_built_in) {
            return None;
        }
        let (first, size): (_, Sizing) = (self.model.clone(), Arc::new(size));
        let sizing = Some(size.clone());
        let model = planes::recipe(move |graph, picture| {
            let [width, height] = size([picture.shape()[3], picture.shape()[2]]);
            let result = planes::apply(graph, &first, picture)?;
            alpha::resize(planes::CUBIC, graph, &result, [height, width])
        });
        Some(Self { sizing, colours: self.colours, lookahead: self.lookahead, ..Self::new(model, self.scale) })
    }

    /// The same effect for video frames, held in pictures as [`Yuv`] describes.
    #[must_use]
    pub fn for_video(&self, format: Yuv) -> Self {
        let Self { model, scale, sizing, windows, lookahead, .. } = self.clone();
        // Chroma is resampled with a clamped edge, so a frame does not wrap as a whole.
        let windows = windows.filter(|windows| windows.are_built_in());
        let resamples = scale > 1 || sizing.is_some();
        let model = planes::recipe(move |graph, frame| format.around(graph, frame, &model, resamples));
        Self { sizing, windows, lookahead, ..Self::new(model, scale) }
    }

    /// How many times as wide and as high a result is, unless it is [resized](Effect::resized).
    pub fn scale(&self) -> usize {
        self.scale
    }

    pub(super) fn has_fixed_size(&self) -> bool {
        matches!(self.windows, Some(Windows::Fixed(_)))
    }

    fn size_of(&self, picture: [usize; 2]) -> [usize; 2] {
        self.sizing.as_ref().map_or(picture.map(|side| side.saturating_mul(self.scale)), |sizing| sizing(picture))
    }

    /// The model to open a session with.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Runs the effect in `session`, which must have been opened with [`Effect::model`].
    ///
    /// This is [`Session::run_picture`], but it cuts the picture into overlapping windows where a network has a
    /// size built in that cannot be changed, or where a wrapping filter would otherwise hold a large picture on the GPU at once.
    ///
    /// # Errors
    /// Those of [`Session::run_picture`]; also if the result shows that the session has another model.
    pub fn apply(&self, session: &mut Session, picture: &Picture) -> Result<Picture> {
        self.submit(session, picture)?.collect()
    }

    /// [`Effect::apply`] in the manner of [`Session::submit_picture`]. A picture that is cut into windows is waited for.
    ///
    /// # Errors
    /// As [`Effect::apply`], though some come only from collecting.
    pub fn submit(&self, session: &mut Session, picture: &Picture) -> Result<Pending<Picture>> {
        self.check_levels(session)?;
        let mut submit = |part: &Picture| {
            let pending = session.submit_picture(part)?;
            let (result, channels) =
                (&pending.result, self.colours.map_or(part.channels(), |colours| colours + 1 - part.channels() % 2));
            ensure!(
                ([result.width(), result.height()], result.channels())
                    == (self.size_of([part.width(), part.height()]), channels),
                Invalid,
                "the session has another model than this effect: it makes {result:?} of {part:?}, at a scale of {}",
                self.scale
            );
            Ok(pending)
        };
        let Some(windows) = self.windows else { return submit(picture) };
        let size = [picture.width(), picture.height(), picture.channels()];
        let known = self.last_windows.lock().filter(|(last, _)| *last == size);
        let sight = known.map_or_else(|| windows.sight(&self.model, picture), |(_, sight)| Ok(sight))?;
        *self.last_windows.lock() = Some((size, sight));
        let mut runs = 0;
        let mut submit = |part: &Picture| {
            runs += 1;
            let is_whole = runs == 1 || self.lookahead.is_none();
            ensure!(
                is_whole,
                Unsupported,
                "a network that remembers frames cannot be run in windows. Export it with a free size"
            );
            submit(part)
        };
        match sight {
            Some(sight) => windows.run(picture, self.scale, sight, |part| submit(part)?.collect()).map(Pending::ready),
            None => submit(picture),
        }
    }
}
