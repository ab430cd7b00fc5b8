//! The values of black and white in a model that makes pictures.

use std::ops::Range;

use anyhow::{Result, ensure};
use fragconv::imaging::Levels;
use fragconv::{Model, Picture, Samples, Session, Tensor};

use super::inputs::Item;
use crate::files::picture::{Format, floats};
use crate::jobs::pixels::{Origin, PixelArgs, Values};

/// The side of a trial picture, where the model leaves it open and takes this one. `upscale` has the same.
const TRIAL_SIDE: usize = 32;

pub struct Ranges {
    /// What pictures must be stretched to, from the 0 to 1 that they are read as.
    input: Option<Range<f32>>,
    /// The flags for each output, and whether a trial or the user vouches for its range.
    outputs: Vec<(PixelArgs, bool)>,
}

impl Ranges {
    /// `formats` has one for each output that is written as a picture.
    pub fn find(pixels: &PixelArgs, formats: &[Option<Format>], item: &Item, session: &mut Session) -> Result<Self> {
        let model = session.model().clone();
        let first = item.origins.iter().position(Option::is_some).filter(|_| !pixels.normalises());
        let (mut input, mut outputs) = (pixels.range.clone(), Vec::new());
        for (index, port) in model.outputs().iter().enumerate() {
            let levels = input.clone().into_iter().fold(Levels::default(), Levels::input);
            let levels = pixels.output_range.clone().into_iter().fold(levels, Levels::output);
            let is_of_range = |error: &anyhow::Error| error.downcast_ref().and_then(fragconv::Error::remedy).is_some();
            let found = first.filter(|_| formats[index].is_some()).map(|first| {
                let mut trial = |side| Trial { model: &model, item, first, side, output: index }.find(&levels, session);
                trial(Some(TRIAL_SIDE)).or_else(|error| if is_of_range(&error) { Err(error) } else { trial(None) })
            });
            // EXR holds any values, so they stay as they are, unless the model takes another range.
            let changes_input = |found: &Result<[_; 2]>| found.as_ref().is_ok_and(|[input, _]| *input != (0.0..1.0));
            let found =
                found.filter(|found| formats[index] != Some(Format::Exr) || changes_input(found)).transpose()?;
            let assumed = [input, pixels.output_range.clone().or(Levels::of_type(port))];
            let ranges = found.map_or(assumed, |ranges| ranges.map(Some));
            input = ranges[0].clone();
            outputs.push((pixels.with_ranges(ranges.clone()), ranges[1].is_some()));
        }
        let is_read_so =
            pixels.range.is_some() || first.is_none_or(|first| Levels::of_type(&model.inputs()[first]).is_some());
        let input = input.filter(|input| !is_read_so && *input != (0.0..1.0));
        Ok(Self { input, outputs })
    }

    pub fn apply(&self, item: &mut Item) {
        let Some(Range { start, end }) = self.input else { return };
        let pictures = item.inputs.iter_mut().zip(&item.origins).filter(|(_, origin)| origin.is_some());
        pictures.flat_map(|(input, _)| input.data_mut()).for_each(|value| *value = start + *value * (end - start));
    }

    /// An output as a picture. Fails if its range was only assumed, and its values show otherwise.
    pub fn of_output(&self, index: usize, result: &Tensor, origin: Option<&Origin>, may_clip: bool) -> Result<Values> {
        let (pixels, vouched) = &self.outputs[index];
        let values = pixels.values_of(result, origin)?;
        let share = values.percent_clipped();
        // A trial picture may have had nothing in it for a mask to show.
        ensure!(
            may_clip || (*vouched && !values.is_map) || share < 10,
            "{share}% of the values are past black or white. Give those with --output-range, such as 0..255 or -1..1"
        );
        Ok(values)
    }
}

/// Runs the model with a pattern in place of each picture.
struct Trial<'a> {
    model: &'a Model,
    item: &'a Item,
    /// The index of the first picture among the inputs.
    first: usize,
    /// Of the pattern, if not the picture's own.
    side: Option<usize>,
    output: usize,
}

impl Trial<'_> {
    fn find(&self, levels: &Levels, session: &mut Session) -> Result<[Range<f32>; 2]> {
        let (ports, origins) = (self.model.inputs(), &self.item.origins);
        let origin = origins[self.first].as_deref().expect("it is a picture");
        let is_free =
            ports[self.first].shape().is_none_or(|shape| shape.iter().skip(1).filter(|it| it.is_none()).count() >= 2);
        let mut layout = origin.layout;
        (layout.width, layout.height) =
            self.side.filter(|_| is_free).map_or((layout.width, layout.height), |side| (side, side));
        let (size, plain) = ([layout.width, layout.height, layout.channels], PixelArgs::default());
        levels.find([&ports[self.first], &self.model.outputs()[self.output]], size, |pattern| {
            let mut inputs = self.item.inputs.clone();
            for (index, input) in inputs.iter_mut().enumerate() {
                if origins[index].is_some() && input.shape() == self.item.inputs[self.first].shape() {
                    *input = plain.tensor(&floats(pattern), layout, &ports[index])?;
                }
            }
            let results = session.run(&inputs);
            session.set_state(Vec::new());
            let values = plain.values_of(&results?[self.output], Some(origin))?;
            Ok(Picture::new(values.width, values.height, values.channels, Samples::F32(values.samples))?)
        })
    }
}
