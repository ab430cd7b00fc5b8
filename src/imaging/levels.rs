//! The values that a network takes and gives for black and white, and how a trial finds them.

use std::ops::Range;

use super::trial::{BYTES, SAME, SIGNED, Trial, UNIT};
use crate::data::error::{Error, error};
use crate::data::picture::Picture;
use crate::data::port::Port;

/// A result that is this near its input leaves no other range a chance.
const CERTAIN: f32 = 0.02;

/// How a network spells colours, which its shapes do not tell. The default is RGB, in ranges that are left open: for
/// [`Effect::with_found_levels`](super::Effect::with_found_levels) to find, and else those of its types or 0 to 1.
///
/// ```
/// let levels = fragconv::imaging::Levels::default().input(-1.0..1.0).output(0.0..255.0);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Levels {
    input: Option<Range<f32>>,
    output: Option<Range<f32>>,
    pub(super) bgr: bool,
}

impl Levels {
    /// Sets the values that the network takes for black and for white.
    #[must_use]
    pub fn input(self, input: Range<f32>) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Sets the values that the network gives for black and for white.
    #[must_use]
    pub fn output(self, output: Range<f32>) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Sets whether the channels are blue, green and red, in that order.
    #[must_use]
    pub fn bgr(self, bgr: bool) -> Self {
        Self { bgr, ..self }
    }

    /// Black and white at a port whose type says so: one of 8 or 16-bit integers, or of booleans.
    pub fn of_type(port: &Port) -> Option<Range<f32>> {
        let element = port.element_type().filter(|element| element.is_integer() && element.bytes() <= 2)?;
        let [least, most] = element.bounds();
        Some(least as f32..most as f32)
    }

    pub(super) fn are_open(&self) -> bool {
        self.input.is_none() && self.output.is_none()
    }

    /// The ranges for a network's input and output, with no trial.
    pub(super) fn assumed(&self, ports: [&Port; 2]) -> [Range<f32>; 2] {
        [(&self.input, ports[0]), (&self.output, ports[1])]
            .map(|(given, port)| given.clone().or_else(|| Self::of_type(port)).unwrap_or(UNIT))
    }

    /// The ranges of a network's input and output. Those that are open, and that no type tells, are found by comparing
    /// its results with a few pictures of this width, height and channels. `run` must take those floats to the network
    /// and back, as they are.
    ///
    /// # Errors
    /// Those of `run`, and if the trial leaves doubt.
    pub fn find<E: From<Error>>(
        &self,
        ports: [&Port; 2],
        size: [usize; 3],
        mut run: impl FnMut(&Picture) -> Result<Picture, E>,
    ) -> Result<[Range<f32>; 2], E> {
        let [input, output] = self.assumed(ports);
        let is_open = self.input.is_none() && Self::of_type(ports[0]).is_none();
        if !is_open && self.output.is_some() {
            return Ok([input, output]);
        }
        let mut first = Trial::run(input, size, &mut run)?;
        // A mask of integers may hold classes, and not shades.
        let holds_shades = !first.is_map() || first.extremes().1 > 1.0;
        let known = self.output.clone().or(Self::of_type(ports[1]).filter(|_| holds_shades));
        let found = known.clone().or_else(|| first.likely_output(is_open));
        let distance = found.as_ref().map_or(f32::INFINITY, |output| first.distance(output));
        for input in [BYTES, SIGNED].into_iter().filter(|_| is_open && distance > CERTAIN) {
            let mut other = Trial::run(input.clone(), size, &mut run)?;
            let output = known.clone().or_else(|| other.same_picture());
            if let Some(output) = output.filter(|output| other.distance(output) < SAME.min(distance / 2.0)) {
                // A network also leaves a picture as it is if that drowns what it adds. It then bends less, not more.
                let mut bends_more = || {
                    let (here, there) = (first.bend(&mut run)?, other.bend(&mut run)?);
                    Ok::<_, E>(if found.is_some() { there > 4.0 * here + 1e-3 } else { there + 1e-3 > here })
                };
                if output != input || bends_more()? {
                    return Ok([input, output]);
                }
            }
            if first.is_blind(found.as_ref()) && other.response() > 20.0 * first.response() {
                return Err(error!(Invalid with InputRange, "the network hardly responds to a trial picture from 0 to 1, so the range that it takes is in doubt").into());
            }
        }
        let ((least, most), Range { start, end }) = (first.extremes(), first.input);
        let doubt = || {
            let seen = format!(
                "the network makes values from {least:.2} to {most:.2} of a trial picture from {start} to {end}"
            );
            error!(Invalid with OutputRange, "{seen}, so its ranges are in doubt").into()
        };
        found.map(|output| [start..end, output]).ok_or_else(doubt)
    }
}
