//! The answer to "which is faster?", in one line.

use fragconv::Engine;

use super::results::{Failure, Heat, Report, Row};
use super::stats::{Spread, Standing};
use super::tables::number;

/// Two engines on the workloads that both got right.
pub struct Duel<'a> {
    pub engines: [Engine; 2],
    pub rounds: Vec<(&'a Heat, [Spread; 2])>,
}

impl<'a> Duel<'a> {
    /// `fragment` against `compute` if both ran, and otherwise the two fastest.
    pub fn of(report: &'a Report) -> Option<Self> {
        let between = |engines @ [a, b]: [Engine; 2]| {
            let round = |heat: &'a Heat| Some((heat, [heat.warm(a)?, heat.warm(b)?]));
            let rounds: Vec<_> = report.heats.iter().filter_map(round).collect();
            (!rounds.is_empty()).then_some(Self { engines, rounds })
        };
        between([Engine::Fragment, Engine::Compute]).or_else(|| between(*ranking(report).first_chunk()?))
    }

    /// `None` for a tie, or too much noise.
    pub fn winner(&self, [a, b]: &[Spread; 2]) -> Option<Engine> {
        matches!(a.against(b), Standing::Faster | Standing::Slower)
            .then(|| self.engines[usize::from(b.median < a.median)])
    }

    pub fn mean(&self) -> [Spread; 2] {
        [0, 1].map(|side| Spread::mean(&self.rounds.iter().map(|(_, times)| times[side]).collect::<Vec<_>>()))
    }

    fn compare(&self, times: &[Spread; 2]) -> String {
        let [a, b] = self.engines;
        match self.winner(times) {
            None if is_unclear(times) => format!("{a} against {b} is too noisy to tell"),
            None => format!("{a} and {b} tie"),
            Some(winner) => {
                format!("{winner} is {}x as fast as {}", number(lead(times)), if winner == a { b } else { a })
            }
        }
    }

    fn score(&self) -> String {
        let count = |winner| self.rounds.iter().filter(|(_, times)| self.winner(times) == winner).count();
        let ([a, b], all) = (self.engines, self.rounds.len());
        let unclear = self.rounds.iter().filter(|(_, times)| is_unclear(times)).count();
        let noise = if unclear > 0 { format!(", too noisy {unclear}") } else { String::new() };
        let score =
            format!("{a} wins {}, {b} {}, tied {}{noise}", count(Some(a)), count(Some(b)), count(None) - unclear);
        format!("{} on the geometric mean of {all} workloads ({score})", self.compare(&self.mean()))
    }

    /// Who leads over which stretch of a sweep, which shows where the engines cross.
    fn stretches(&self) -> String {
        let describe = |stretch: &[(&Heat, [Spread; 2])]| {
            let (first, times) = &stretch[0];
            let end = stretch[1..].last().and_then(|(heat, _)| heat.point).map(|(_, value)| format!(" to {value}"));
            let neither = if is_unclear(times) { "too noisy to tell" } else { "a tie" };
            let who = self.winner(times).map_or(neither.to_owned(), |winner| format!("{winner} leads"));
            format!("{who} at {}{}", first.label(), end.unwrap_or_default())
        };
        let stretches = self.rounds.chunk_by(|(_, a), (_, b)| a[0].against(&a[1]) == b[0].against(&b[1])).map(describe);
        format!("{} against {}: {}", self.engines[0], self.engines[1], stretches.collect::<Vec<_>>().join(", "))
    }
}

pub fn is_unclear([a, b]: &[Spread; 2]) -> bool {
    a.against(b) == Standing::Unclear
}

/// The slower median over the faster.
pub fn lead([a, b]: &[Spread; 2]) -> f64 {
    (a.median / b.median).max(b.median / a.median)
}

/// The engines that were timed, fastest first.
fn ranking(report: &Report) -> Vec<Engine> {
    let lag = |engine| {
        let lags = report.heats.iter().filter_map(|heat| Some((heat.warm(engine)?.median / heat.best()?.median).ln()));
        let lags: Vec<_> = lags.collect();
        (!lags.is_empty()).then(|| (engine, lags.iter().sum::<f64>() / lags.len() as f64))
    };
    let mut lags: Vec<_> = report.engines().into_iter().filter_map(lag).collect();
    lags.sort_by(|a, b| a.1.total_cmp(&b.1));
    lags.into_iter().map(|(engine, _)| engine).collect()
}

pub fn verdict(report: &Report) -> String {
    let lacking = |row: &Row| row.engine == Engine::Compute && matches!(row.result, Err(Failure::Unavailable(_)));
    let preface = if report.rows().any(lacking) { "compute is unavailable on this driver; " } else { "" };
    format!("{preface}{}", comparison(report))
}

fn comparison(report: &Report) -> String {
    let Some(duel) = Duel::of(report) else {
        return match ranking(report).first() {
            Some(engine) => format!("{engine} had no rival to compare with"),
            None => "nothing was timed".to_owned(),
        };
    };
    let verdict = match &duel.rounds[..] {
        [(heat, _), ..] if heat.point.is_some() => duel.stretches(),
        [(_, times)] => duel.compare(times),
        _ => duel.score(),
    };
    verdict + if report.is_software() { ", on a software renderer" } else { "" }
}

#[cfg(test)]
mod tests {
    use fragconv::Engine::{Classic, Compute, Cpu, Fragment};

    use super::super::results::Axis;
    use super::super::results::Figures;
    use super::*;

    /// The verdict on medians whose spreads are a tenth either way.
    fn judge<const N: usize>(engines: [Engine; N], medians: &[[f64; N]], sweep: bool) -> String {
        let row = |(engine, &median): (Engine, &f64)| {
            let warm = Spread { low: 0.9 * median, median, high: 1.1 * median };
            let (times, first_ms, load_ms, max_error, counts, phases, ceilings) = Default::default();
            Row { engine, result: Ok(Figures { times, warm, first_ms, load_ms, max_error, counts, phases, ceilings }) }
        };
        let heat = |(index, medians): (usize, &[f64; N])| {
            let (name, about, input_shapes, multiply_adds) = Default::default();
            let (point, rows) = (sweep.then_some((Axis::Size, 16 << index)), engines.into_iter().zip(medians).map(row));
            Heat { name, about, point, input_shapes, multiply_adds, rows: rows.collect() }
        };
        let (driver, cpu, optimize, precision, per_layer) = Default::default();
        verdict(&Report {
            driver,
            cpu,
            optimize,
            precision,
            per_layer,
            heats: medians.iter().enumerate().map(heat).collect(),
        })
    }

    #[test]
    fn a_difference_inside_the_spread_is_a_tie() {
        assert_eq!(judge([Fragment, Compute], &[[10.0, 12.0]], false), "fragment and compute tie");
        assert_eq!(judge([Fragment, Compute], &[[10.0, 13.0]], false), "fragment is 1.30x as fast as compute");
        assert_eq!(judge([Fragment, Compute], &[[20.0, 10.0]], false), "compute is 2.00x as fast as fragment");
    }

    #[test]
    fn a_tie_needs_close_medians() {
        let (quick, erratic) =
            (Spread { low: 9.0, median: 10.0, high: 50.0 }, Spread { low: 12.0, median: 80.0, high: 99.0 });
        let duel = Duel { engines: [Fragment, Compute], rounds: Vec::new() };
        assert_eq!(duel.compare(&[quick, erratic]), "fragment against compute is too noisy to tell");
    }

    #[test]
    fn without_both_tuned_engines_the_two_fastest_meet() {
        assert_eq!(judge([Fragment, Classic, Cpu], &[[1.0, 9.0, 3.0]], false), "fragment is 3.00x as fast as cpu");
        assert_eq!(judge([Classic], &[[1.0]], false), "classic had no rival to compare with");
    }

    #[test]
    fn several_workloads_are_scored() {
        assert_eq!(
            judge([Fragment, Compute], &[[1.0, 16.0], [200.0, 100.0], [5.0, 5.0]], false),
            "fragment is 2.00x as fast as compute on the geometric mean of 3 workloads \
             (fragment wins 1, compute 1, tied 1)"
        );
    }

    #[test]
    fn a_sweep_says_where_the_engines_cross() {
        assert_eq!(
            judge([Fragment, Compute], &[[2.0, 1.0], [4.0, 3.0], [8.0, 8.0], [16.0, 30.0]], true),
            "fragment against compute: compute leads at size 16 to 32, a tie at size 64, fragment leads at size 128"
        );
    }
}
