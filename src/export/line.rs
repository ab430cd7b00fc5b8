//! Straight lines that are rounded down. Both a tensor's size and the pixel that a pass reads follow one.

/// The longest period of a stride, a shuffle or a ratio of sizes.
pub const MAX_PERIOD: i64 = 16;

/// From `x` to `(times * x + plus) / over`, rounded down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line {
    pub times: i64,
    pub plus: i64,
    pub over: i64,
}

impl Line {
    /// The simplest that goes through all `points`.
    pub fn through(points: &[(i64, i64)]) -> Option<Self> {
        let (first, last) = (points.iter().min()?, points.iter().max()?);
        let slope = (last.1 - first.1) as f64 / (last.0 - first.0).max(1) as f64;
        (1..=MAX_PERIOD).find_map(|over| {
            let times = (slope * over as f64).round() as i64;
            let least = || points.iter().map(|(x, y)| over * y - times * x);
            let plus = least().max()?;
            (plus < least().min()? + over).then_some(Self { times, plus, over })
        })
    }

    /// For points that rise in steps, as a length does that is padded to a multiple: the line to the number of steps,
    /// and the one from that to the length.
    pub fn stairs(points: &[(i64, i64)]) -> Option<[Self; 2]> {
        let first = points.first()?;
        let step = (2..=64).rfind(|step| points.iter().all(|point| (point.1 - first.1) % step == 0))?;
        let steps: Vec<_> = points.iter().map(|&(x, y)| (x, y / step)).collect();
        let up = Self { times: 1, plus: step - 1, over: step };
        let line = Some(up).filter(|up| steps.iter().all(|&(x, y)| up.at(x) == y)).or_else(|| Self::through(&steps))?;
        (line.times > 0).then_some([line, Self { times: step, plus: first.1 % step, over: 1 }])
    }

    pub fn at(self, x: i64) -> i64 {
        (self.times * x + self.plus).div_euclid(self.over)
    }

    /// GLSL leaves it open how a negative quotient is rounded, so the result must not be one.
    pub fn glsl(self, x: &str) -> String {
        let product = if self.times == 1 { x.into() } else { format!("{} * {x}", self.times) };
        let sum = if self.plus == 0 { product } else { format!("({product} + {})", self.plus) };
        if self.over == 1 { sum } else { format!("{sum} / {}", self.over) }
    }

    /// In mpv's reverse Polish notation. That has no floor, but a size is rounded to the nearest whole number.
    pub fn polish(self, x: &str) -> String {
        let plus = self.plus as f64 - (self.over - 1) as f64 / 2.0;
        let steps = [(self.times as f64, 1.0, "*"), (plus.abs(), 0.0, if plus < 0.0 { "-" } else { "+" })];
        let steps = steps.into_iter().chain([(self.over as f64, 1.0, "/")]);
        let steps = steps.filter(|(number, neutral, _)| number != neutral);
        steps.fold(x.into(), |text, (number, _, sign)| format!("{text} {number} {sign}"))
    }
}
