//! How many runs an engine gets, and what their times say.

/// The fewest and the most timed runs, and the time after which no more than the fewest are made.
const MIN_RUNS: usize = 5;
const MAX_RUNS: usize = 200;
const BUDGET_MS: f64 = 2000.0;
/// How long the fewest runs of a slow engine may take.
const PATIENCE_MS: f64 = 4000.0;
/// Medians within this ratio can tie.
const CLOSE: f64 = 1.25;

/// The median of some times, and the range that holds all but the fastest and the slowest tenth. In milliseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    /// There must be at least one time.
    pub fn of(times: &[f64]) -> Self {
        let mut times = times.to_vec();
        times.sort_by(f64::total_cmp);
        // Below seven runs none is dropped, or equal engines would too often seem to differ.
        let (last, tenth) = (times.len() - 1, (times.len() + 3) / 10);
        Self { low: times[tenth], median: times[last / 2].midpoint(times[times.len() / 2]), high: times[last - tenth] }
    }

    /// The geometric mean of each figure, in which a short workload weighs as much as a long one.
    pub fn mean(spreads: &[Self]) -> Self {
        let mean = |figure: fn(&Self) -> f64| {
            (spreads.iter().map(|spread| figure(spread).ln()).sum::<f64>() / spreads.len() as f64).exp()
        };
        Self { low: mean(|spread| spread.low), median: mean(|spread| spread.median), high: mean(|spread| spread.high) }
    }

    pub fn against(&self, other: &Self) -> Standing {
        match (self.median / other.median).max(other.median / self.median) {
            _ if self.high < other.low => Standing::Faster,
            _ if other.high < self.low => Standing::Slower,
            ..=CLOSE => Standing::Tied,
            _ => Standing::Unclear,
        }
    }

    pub fn ties(&self, other: &Self) -> bool {
        self.against(other) == Standing::Tied
    }
}

/// How one engine's times compare with another's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    Faster,
    Slower,
    /// The spreads overlap, and the medians are close.
    Tied,
    /// The medians are far apart, but noise could explain even that.
    Unclear,
}

/// The fewest and the most timed runs of one engine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quota {
    least: usize,
    most: usize,
}

impl Quota {
    pub const FULL: Self = Self { least: MIN_RUNS, most: MAX_RUNS };

    pub fn exactly(runs: usize) -> Self {
        Self { least: runs, most: runs }
    }

    /// Three times these runs, if they can be had in a few seconds more.
    pub fn more_than(times: &[f64]) -> Option<Self> {
        (times.iter().sum::<f64>() < 2.0 * PATIENCE_MS).then(|| Self::exactly(3 * times.len()))
    }

    /// Fewer runs, down to one, if each takes long.
    pub fn at_pace(run_ms: f64) -> Self {
        Self { least: ((PATIENCE_MS / run_ms) as usize).clamp(1, MIN_RUNS), ..Self::FULL }
    }

    /// How much of the quota these runs fill; one or more when it is met.
    pub fn progress(&self, times: &[f64]) -> f64 {
        let (runs, spent) = (times.len() as f64, times.iter().sum::<f64>());
        (runs / self.least as f64).min((spent / BUDGET_MS).max(runs / self.most as f64))
    }
}

/// Whose turn it is, given each engine's progress: the one that is furthest behind. So every engine's runs are
/// spread over the same stretch of time, and a machine that heats up or gets busy slows them all alike.
pub fn next_turn(progress: impl Iterator<Item = f64>) -> Option<usize> {
    progress.enumerate().filter(|&(_, done)| done < 1.0).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The order of runs for engines that always take these times.
    fn turns(engines: &[(Quota, f64)]) -> Vec<usize> {
        let mut times = vec![Vec::new(); engines.len()];
        std::iter::from_fn(|| {
            let turn = next_turn(engines.iter().zip(&times).map(|((quota, _), times)| quota.progress(times)))?;
            times[turn].push(engines[turn].1);
            Some(turn)
        })
        .collect()
    }

    #[test]
    fn runs_go_on_for_two_seconds_within_bounds() {
        let runs = |quota, ms| turns(&[(quota, ms)]).len();
        assert_eq!([0.1, 100.0, 3000.0].map(|ms| runs(Quota::FULL, ms)), [200, 20, 5]);
        assert_eq!([100.0, 1500.0, 9000.0].map(|ms| runs(Quota::at_pace(ms), ms)), [20, 2, 1]);
        assert_eq!([0.1, 9000.0].map(|ms| runs(Quota::exactly(7), ms)), [7, 7]);
    }

    #[test]
    fn engines_alternate_to_the_end() {
        assert_eq!(turns(&[(Quota::exactly(2), 1.0); 3]), [0, 1, 2, 0, 1, 2]);
        assert_eq!(turns(&[(Quota::FULL, 250.0), (Quota::FULL, 125.0)]), [0, 1, 1].repeat(8));
    }

    #[test]
    fn the_spread_drops_a_tenth_at_each_end() {
        assert_eq!(Spread::of(&[3.0]), Spread { low: 3.0, median: 3.0, high: 3.0 });
        assert_eq!(Spread::of(&[9.0, 1.0, 2.0, 4.0]), Spread { low: 1.0, median: 3.0, high: 9.0 });
        assert_eq!(Spread::of(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 99.0]), Spread { low: 2.0, median: 4.0, high: 6.0 });
        let times: Vec<_> = (1..20).map(f64::from).chain([900.0]).collect();
        assert_eq!(Spread::of(&times), Spread { low: 3.0, median: 10.5, high: 18.0 });
    }
}
