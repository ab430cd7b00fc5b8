//! The rule behind a `Resample` of rows or columns: pooling, or interpolation.

use std::collections::{BTreeMap, BTreeSet};

use super::line::MAX_PERIOD;
use crate::data::op::{Combine, Resample};
use crate::plan::glsl::literal;

/// More would be a reduction of the whole picture.
const MAX_TAPS: usize = 64;

/// The weight of each coordinate that is read.
type Weights = BTreeMap<i64, f32>;

pub enum Blends {
    /// With each `phases.len()` pixels, the taps move on by `step`.
    Periodic { step: i64, phases: Vec<Weights>, outside: Outside },
    /// Linear, at whatever ratio the two lengths have. With `corners`, the outermost pixels' centres stay in place.
    Stretched { corners: bool },
}

/// What becomes of a tap outside the picture.
#[derive(Clone, Copy, PartialEq)]
pub enum Outside {
    Clamped,
    Zero,
    /// The other taps share its weight.
    LeftOut,
}

impl Blends {
    /// The rule that gives all of `tables`, each with its source's length. The first is the longest.
    pub fn find(tables: &[(&Resample, i64)]) -> Option<Self> {
        let longest = Some(tables[0].0).filter(|table| table.width <= MAX_TAPS)?;
        let periodic = |period: i64| {
            let middle = length_of(longest) / 2 / period * period;
            let first = |at| weights_of(longest, at).into_keys().next();
            let step = first(Some(middle + period).filter(|&at| at < length_of(longest))?)? - first(middle)?;
            let offsets =
                |at| weights_of(longest, at).into_iter().map(|(from, it)| (from - middle / period * step, it));
            let phases: Vec<Weights> = (middle..middle + period).map(|at| offsets(at).collect()).collect();
            let ways = [Outside::Clamped, Outside::Zero, Outside::LeftOut];
            Some(ways.map(|outside| Self::Periodic { step, phases: phases.clone(), outside }))
        };
        let stretched = [false, true].map(|corners| Self::Stretched { corners });
        (1..=MAX_PERIOD).filter_map(periodic).flatten().chain(stretched).find(|rule| {
            let suits =
                longest.combine == Combine::Sum || matches!(rule, Self::Periodic { outside: Outside::Clamped, .. });
            suits && tables.iter().all(|&(table, source)| rule.gives(table, source))
        })
    }

    fn gives(&self, table: &Resample, source: i64) -> bool {
        (0..length_of(table)).all(|at| {
            let (ours, theirs) = (summed(table, self.taps(at, length_of(table), source)), weights_of(table, at));
            let weight = |weights: &Weights, from| weights.get(from).copied().unwrap_or(0.0);
            ours.keys().chain(theirs.keys()).all(|from| (weight(&ours, from) - weight(&theirs, from)).abs() < 2e-4)
        })
    }

    fn taps(&self, at: i64, length: i64, source: i64) -> Vec<(i64, f32)> {
        let nearest = |from: i64| from.clamp(0, source - 1);
        match *self {
            Self::Periodic { step, ref phases, outside } => {
                let period = phases.len() as i64;
                let taps = phases[(at % period) as usize].iter().map(|(offset, &it)| (at / period * step + offset, it));
                let taps = taps.filter(|&(from, _)| outside == Outside::Clamped || nearest(from) == from);
                let total = if outside == Outside::LeftOut { taps.clone().map(|tap| tap.1).sum() } else { 1.0 };
                taps.map(|(from, weight)| (nearest(from), weight / total)).collect()
            }
            Self::Stretched { corners } => {
                let [at, length, source] = [at, length, source].map(|number| number as f64);
                let place = if corners {
                    at * (source - 1.0) / (length - 1.0).max(1.0)
                } else {
                    (at + 0.5) * source / length - 0.5
                };
                let (from, share) = (place.floor() as i64, (place - place.floor()) as f32);
                vec![(nearest(from), 1.0 - share), (nearest(from + 1), share)]
            }
        }
    }

    /// The same as `taps`: statements that set `result` from `texture` along `axis`.
    pub fn glsl(&self, texture: &str, axis: &str, combine: Combine) -> Vec<String> {
        let place = |offset: i64| {
            if axis == "x" { format!("from + ivec2({offset}, 0)") } else { format!("from + ivec2(0, {offset})") }
        };
        let (step, phases, outside) = match *self {
            Self::Periodic { step, ref phases, outside } => (step, phases, outside),
            Self::Stretched { corners } => {
                let stretch = match corners {
                    true => "vec2(at) * vec2(source - 1) / vec2(max(size - 1, 1))",
                    false => "(vec2(at) + 0.5) * vec2(source) / vec2(size) - 0.5",
                };
                return vec![
                    format!("float place = ({stretch}).{axis};"),
                    format!("from.{axis} = int(floor(place));"),
                    format!("result = mix(AT({texture}_raw, from), AT({texture}_raw, {}), fract(place));", place(1)),
                ];
            }
        };
        let mut lines = vec![
            format!("phase.{axis} = at.{axis} % {};", phases.len()),
            format!("from.{axis} = at.{axis} / {} * {step};", phases.len()),
            "float weight, total = 0.0;".into(),
        ];
        let offsets: BTreeSet<i64> = phases.iter().flat_map(Weights::keys).copied().collect();
        lines.extend((combine == Combine::Max).then(|| "result = vec4(-3e38);".into()));
        for offset in offsets {
            let weight = |weights: &Weights| literal(weights.get(&offset).copied().unwrap_or(0.0));
            let choices = phases
                .iter()
                .enumerate()
                .skip(1)
                .map(|(phase, it)| format!("phase.{axis} == {phase} ? {} : ", weight(it)));
            let (choices, place) = (choices.collect::<String>(), place(offset));
            lines.push(format!("weight = {choices}{};", weight(&phases[0])));
            lines.extend(
                (outside != Outside::Clamped).then(|| format!("weight *= float(INSIDE({place})), total += weight;")),
            );
            lines.push(match combine {
                Combine::Sum => format!("result += weight * AT({texture}_raw, {place});"),
                Combine::Max => format!("if (weight > 0.0) result = max(result, AT({texture}_raw, {place}));"),
                Combine::Variance => unreachable!("it is of a whole axis, for which there is no rule"),
            });
        }
        lines.extend((outside == Outside::LeftOut).then(|| "result /= total;".into()));
        lines
    }
}

fn length_of(table: &Resample) -> i64 {
    (table.taps.len() / table.width) as i64
}

fn weights_of(table: &Resample, at: i64) -> Weights {
    let taps = table.taps_of(at as usize).iter().filter(|tap| table.combine == Combine::Max || tap.weight != 0.0);
    summed(table, taps.map(|tap| (tap.index.into(), tap.weight)))
}

/// For a maximum, it only matters whether a coordinate is read.
fn summed(table: &Resample, taps: impl IntoIterator<Item = (i64, f32)>) -> Weights {
    let mut weights = Weights::new();
    for (from, weight) in taps {
        let sum = weights.entry(from).or_default();
        *sum = if table.combine == Combine::Max { 1.0 } else { *sum + weight };
    }
    weights
}
