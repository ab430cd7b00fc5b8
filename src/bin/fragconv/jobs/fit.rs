//! Where a picture lies in a model's input of another size, and the way back from its outputs.

use std::fmt;

use crate::support::values;

#[derive(clap::Args, Clone, Copy, Default, PartialEq)]
#[command(next_help_heading = "Pictures")]
pub struct FitArgs {
    /// The size at which the model sees a picture [default: as it declares, else the picture's own]
    #[arg(long, value_name = "WxH", value_parser = values::size::<65_535>)]
    pub size: Option<[usize; 2]>,

    /// How a picture of other proportions is brought to that size [default: stretch]
    #[arg(long, value_name = "HOW")]
    pub fit: Option<Fit>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Fit {
    #[default]
    Stretch,
    /// All of it, with black to the right or below
    Pad,
    /// Its middle
    Crop,
}

/// All pairs are a width and a height.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Placement {
    pub picture: [usize; 2],
    /// The size that it is resampled to, and how much of that is then cut off at the left and the top.
    pub scaled: [usize; 2],
    pub cut: [usize; 2],
    /// Up to this size it is filled with black, and then with its edge up to `input`.
    pub frame: [usize; 2],
    pub input: [usize; 2],
}

impl Placement {
    pub fn new(picture: [usize; 2], frame: [usize; 2], fit: Fit) -> Self {
        let [across, down] = [0, 1].map(|axis| frame[axis] as f64 / picture[axis] as f64);
        let scaled = |scale: f64| picture.map(|side| ((side as f64 * scale).round() as usize).max(1));
        let scaled = match fit {
            Fit::Stretch => frame,
            Fit::Pad => scaled(across.min(down)),
            Fit::Crop => scaled(across.max(down)),
        };
        Self {
            picture,
            scaled,
            cut: [0, 1].map(|axis| scaled[axis].saturating_sub(frame[axis]) / 2),
            frame,
            input: frame,
        }
    }

    pub fn changes_nothing(&self) -> bool {
        [self.scaled, self.input] == [self.picture; 2]
    }

    /// The input from the scaled picture's interleaved samples.
    pub fn lay_out(&self, samples: Vec<f32>) -> Vec<f32> {
        if self.scaled == self.input {
            return samples;
        }
        let source = |axis: usize, at: usize| Some(self.cut[axis] + at.min(self.frame[axis] - 1));
        moved(&samples, self.scaled, self.input, source)
    }

    /// The part of an output of this `size` that is the picture, and its size. If `whole`, what was cropped is zeros.
    pub fn take_back(&self, samples: Vec<f32>, size: [usize; 2], whole: bool) -> (Vec<f32>, [usize; 2]) {
        let in_output =
            |axis: usize, length: usize| (length as f64 * size[axis] as f64 / self.input[axis] as f64).round() as usize;
        let wanted = [0, 1].map(|axis| {
            in_output(axis, if whole { self.scaled[axis] } else { self.scaled[axis].min(self.frame[axis]) }).max(1)
        });
        if wanted == size {
            return (samples, size);
        }
        let source = |axis: usize, at: usize| at.checked_sub(if whole { in_output(axis, self.cut[axis]) } else { 0 });
        (moved(&samples, size, wanted, source), wanted)
    }
}

/// Zeros where `source` gives no coordinate inside the old size.
fn moved(
    samples: &[f32],
    old: [usize; 2],
    new: [usize; 2],
    source: impl Fn(usize, usize) -> Option<usize>,
) -> Vec<f32> {
    let channels = samples.len() / (old[0] * old[1]).max(1);
    let mut result = vec![0.0; new[0] * new[1] * channels];
    for (at, pixel) in result.chunks_exact_mut(channels.max(1)).enumerate() {
        if let Some((x, y)) =
            source(0, at % new[0]).zip(source(1, at / new[0])).filter(|&(x, y)| x < old[0] && y < old[1])
        {
            pixel.copy_from_slice(&samples[(y * old[0] + x) * channels..][..channels]);
        }
    }
    result
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [picture, scaled, input] =
            [self.picture, self.scaled, self.input].map(|[width, height]| format!("{width}x{height}"));
        let is_cropped = (0..2).any(|axis| self.scaled[axis] > self.input[axis]);
        let last = if is_cropped { "cropped" } else { "padded at the right and the bottom" };
        match (scaled == picture, scaled == input) {
            (_, true) => write!(f, "resized from {picture} to the model's {input}"),
            (true, _) => write!(f, "{last} from {picture} to the model's {input}"),
            _ => write!(f, "resized from {picture} to {scaled}, and {last} to the model's {input}"),
        }?;
        let [x, y] = [(0, "x"), (1, "y")].map(|(axis, name)| {
            let moved = if self.cut[axis] > 0 { format!("({name} + {})", self.cut[axis]) } else { name.into() };
            let scale = self.picture[axis] as f64 / self.scaled[axis] as f64;
            if scale == 1.0 { moved } else { format!("{moved} * {}", scale as f32) }
        });
        write!(f, ". The model's x, y is the picture's {x}, {y}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_is_laid_out_as_the_note_says_and_comes_back() {
        let samples = || vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
        let padded = Placement { input: [5, 3], ..Placement::new([8, 4], [4, 3], Fit::Pad) };
        let input = padded.lay_out(samples());
        assert_eq!(input, [1.0, 2.0, 3.0, 4.0, 4.0, 5.0, 6.0, 7.0, 8.0, 8.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(padded.take_back(input, [5, 3], false), (samples(), [4, 2]));
        assert!(padded.to_string().ends_with("picture's x * 2, y * 2"), "{padded}");

        let cropped = Placement::new([8, 4], [2, 2], Fit::Crop);
        let input = cropped.lay_out(samples());
        assert_eq!(input, [2.0, 3.0, 6.0, 7.0]);
        assert_eq!(cropped.take_back(input, [2, 2], true).0, [0.0, 2.0, 3.0, 0.0, 0.0, 6.0, 7.0, 0.0]);
        assert!(cropped.to_string().ends_with("picture's (x + 1) * 2, y * 2"), "{cropped}");
    }
}
