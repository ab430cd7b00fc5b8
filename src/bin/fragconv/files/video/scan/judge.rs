//! Tells whole frames, film and interlaced video apart, from six fields in a row.
//!
//! Combs alone prove little, since stripes and small print look the same. But where things move, a field of a whole
//! frame is nearer to its partner than to its other neighbour in time, and a field of video is as far from both.

use super::fields::{Field, Fields};

/// The least distance at which a block counts as combed, and as moving. Noise stays below them.
const COMBED: f32 = 6.0;
const MOVING: f32 = 16.0;
/// How far `lean` must be from 0 to count. Video has 1 to 2, but less if it is fast.
const LEANING: f32 = 0.4;
/// Frames that are flagged as whole are doubted for so many after the last combs: one cycle of 3:2 pulldown.
const DOUBT: u8 = 5;

/// `first` is the field that comes first and is kept: 0 for the top one, and 1 for the bottom one.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Whole,
    /// It belongs with the second field of the frame before.
    Shifted {
        first: usize,
    },
    Combed {
        first: usize,
    },
}

pub struct Judge {
    /// The first field, if the video is flagged as interlaced.
    flagged: Option<usize>,
    always: bool,
    doubt: u8,
}

impl Judge {
    /// With `always`, every frame counts as combed.
    pub fn new(flagged: Option<usize>, always: bool) -> Self {
        Self { flagged, always, doubt: 0 }
    }

    fn is_trusting(&self) -> bool {
        self.flagged.is_none() && !self.always && self.doubt == 0
    }

    /// Whether a frame is whole, whatever its neighbours hold.
    pub fn is_plainly_whole(&self, frame: &Fields) -> bool {
        let distance = frame.both[0].distance(&frame.both[1]);
        let own = || distance.iter().copied().zip(&frame.detail);
        let combs = |times: f32| own().filter(|&(distance, detail)| distance > times * detail + COMBED).count();
        self.is_trusting() && combs(2.0) < 2 && combs(1.0) < 2.max(frame.detail.len() / 4)
    }

    /// For the frame in the middle. At either end of the video, it stands in for the neighbour that it lacks.
    pub fn verdict(&mut self, frames: [&Fields; 3]) -> Verdict {
        let in_order = |first: usize| std::array::from_fn(|at| &frames[at / 2].both[(at + first) % 2]);
        let lean = lean(in_order(0));
        let first = self.flagged.filter(|_| lean.abs() < LEANING).unwrap_or(usize::from(lean < 0.0));
        if self.always {
            return Verdict::Combed { first };
        }
        let (fields, detail) = (in_order(first), &frames[1].detail);
        let own = Weave::of(&fields[1..], detail);
        let is_combed = if self.is_trusting() {
            own.has_combs(2.0, 0.1) && lean.abs() > LEANING || own.is_badly_combed() && lean.abs() > LEANING / 2.0
        } else {
            own.is_combed(lean.abs())
        };
        self.doubt = if is_combed { DOUBT } else { self.doubt.saturating_sub(1) };
        if self.is_trusting() {
            return Verdict::Whole;
        }
        // Fine lines that move up or down can fit the frame before by chance, but then both fields do.
        let shifted = Weave::of(&fields, detail);
        let rival = sum(&own.distance).min(sum(&fields[0].distance(fields[3])));
        match rival - sum(&shifted.distance) > 0.4 * sum(&own.sides[0].motion) {
            true if !is_combed || !shifted.is_combed(lean.abs()) => Verdict::Shifted { first },
            false if !is_combed => Verdict::Whole,
            _ => Verdict::Combed { first },
        }
    }
}

fn sum(blocks: &[f32]) -> f32 {
    blocks.iter().sum()
}

/// By how much of the motion those fields that are three apart differ more than those that are neighbours. It is near 0
/// for whole frames, and negative if the fields are in the wrong order.
fn lean(fields: [&Field; 6]) -> f32 {
    let (mut excess, mut motion) = (0.0, f32::MIN_POSITIVE);
    for four in [&fields[..4], &fields[2..]] {
        let [far, near, firsts, seconds] = [(0, 3), (1, 2), (0, 2), (1, 3)].map(|(a, b)| four[a].distance(four[b]));
        for block in (0..far.len()).filter(|&block| firsts[block].max(seconds[block]) > MOVING) {
            excess += far[block] - near[block];
            motion += (firsts[block] + seconds[block]) / 2.0;
        }
    }
    excess / motion
}

/// Two fields that may make a frame, block by block.
struct Weave<'a> {
    distance: Vec<f32>,
    detail: &'a [f32],
    sides: [Side; 2],
}

/// What putting the field before a weave, or the one after it, in the place of its like would give.
struct Side {
    distance: Vec<f32>,
    /// The distance of the two fields that would change places.
    motion: Vec<f32>,
}

impl<'a> Weave<'a> {
    /// Of the second and the third of `fields`.
    fn of(fields: &[&Field], detail: &'a [f32]) -> Self {
        let side = |new: usize, kept: usize, old: usize| Side {
            distance: fields[new].distance(fields[kept]),
            motion: fields[new].distance(fields[old]),
        };
        Self { distance: fields[1].distance(fields[2]), detail, sides: [side(0, 1, 2), side(3, 2, 1)] }
    }

    fn moving(&self, side: &Side) -> impl Iterator<Item = usize> {
        (0..self.distance.len()).filter(|&block| side.motion[block] > MOVING.max(self.distance[block] / 2.0))
    }

    /// Whether this weave is clearly better than the side's, in these blocks taken together.
    fn fits(&self, side: &Side, blocks: impl Iterator<Item = usize>) -> bool {
        blocks.map(|block| side.distance[block] - self.distance[block] - side.motion[block] / 2.0).sum::<f32>() >= 0.0
    }

    /// The moving blocks that do not fit, and whose distance is `times` what their detail accounts for.
    fn combs(&self, side: &Side, times: f32) -> impl Iterator<Item = usize> {
        self.moving(side).filter(move |&block| {
            self.distance[block] > times * self.detail[block] + COMBED && !self.fits(side, [block].into_iter())
        })
    }

    /// Whether this share of what moves is combed. One side is enough, since the other may be a cut.
    fn has_combs(&self, times: f32, share: f32) -> bool {
        self.sides.iter().any(|side| {
            !self.fits(side, self.moving(side))
                && self.combs(side, times).count() as f32 > share * self.moving(side).count() as f32
        })
    }

    fn is_badly_combed(&self) -> bool {
        self.has_combs(4.0, 0.1) || self.has_combs(1.0, 0.5)
    }

    fn is_combed(&self, lean: f32) -> bool {
        let moved = || self.sides.iter().filter(|side| self.moving(side).next().is_some());
        let is_video = lean > LEANING
            && moved().all(|side| !self.fits(side, self.moving(side)))
            && moved().any(|side| self.combs(side, 0.25).next().is_some());
        // Such as a line of news that runs over a film.
        let has_video_inset = self.sides.iter().all(|side| self.combs(side, 4.0).count() >= 4);
        is_video || has_video_inset || self.is_badly_combed()
    }
}
