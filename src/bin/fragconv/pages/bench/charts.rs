//! Works out where the marks of the page's charts go. Positions are in percent of their chart.

use fragconv::Engine;
use minijinja::{Value, context};

use super::results::{Figures, Heat, Report, gflops, milliseconds};
use super::stats::Spread;
use super::tables;
use super::tables::number;
use super::verdict::{Duel, is_unclear, lead};

/// A logarithmic axis, on which equal steps are equal ratios.
struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn around(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        Self { low, high }
    }

    fn place(&self, value: f64) -> f64 {
        rounded(100.0 * (value / self.low).ln() / (self.high / self.low).ln())
    }
}

fn rounded(position: f64) -> f64 {
    (position * 100.0).round() / 100.0
}

/// The axis under a workload's bars, in GFLOP/s.
pub fn speed_ticks(heat: &Heat) -> Vec<Value> {
    let Some(quickest) = heat.timed().map(|(_, figures)| figures.warm.low).reduce(f64::min) else { return Vec::new() };
    let tick = |at: f64| context! { at, label => number(gflops(heat.multiply_adds, quickest) * at / 100.0) };
    [0.0, 50.0, 100.0].map(tick).into()
}

/// A bar for each engine of one workload: its speed as a share of the fastest, and how its time divides.
pub fn bars(heat: &Heat) -> Vec<Value> {
    let quickest = heat.timed().map(|(_, figures)| figures.warm.low).fold(f64::MAX, f64::min);
    let speed = |ms: f64| rounded(100.0 * quickest / ms);
    let bar = |engine: Engine, figures: &Figures| {
        let phases = figures.phases.iter().flat_map(|phases| {
            let parts = [("upload", phases.upload), ("GPU", phases.gpu), ("readback", phases.readback)];
            let total = phases.upload + phases.gpu + phases.readback;
            parts.map(|(name, time)| {
                context! { name, ms => number(milliseconds(time)), share => rounded(100.0 * time.div_duration_f64(total)) }
            })
        });
        let ceiling = heat.share_of_ceiling(figures);
        context! {
            engine => engine.name(),
            leads => heat.leaders().contains(&engine),
            length => speed(figures.warm.median),
            from => speed(figures.warm.high),
            to => speed(figures.warm.low),
            median => number(figures.warm.median),
            spread => tables::spread(figures),
            standing => tables::standing(heat, figures),
            gflops => number(gflops(heat.multiply_adds, figures.warm.median)),
            ceiling => tables::percent(ceiling),
            phases => phases.collect::<Vec<_>>(),
        }
    };
    let rows = heat.rows.iter().map(|row| match &row.result {
        Ok(figures) => bar(row.engine, figures),
        Err(failure) => context! { engine => row.engine.name(), status => row.status(), reason => failure.to_string() },
    });
    rows.collect()
}

/// How far one engine leads the other on each workload: the first to the left, the second to the right.
pub fn duel(duel: &Duel) -> Value {
    let mut rounds: Vec<_> = duel.rounds.iter().map(|(heat, times)| (heat.label(), *times)).collect();
    rounds.push(("geometric mean".to_owned(), duel.mean()));
    // The ratio at its lowest, in the middle and at its highest. It spans one exactly if the engines tie.
    let ratios = |[a, b]: &[Spread; 2]| [a.low / b.high, a.median / b.median, a.high / b.low];
    let reach =
        rounds.iter().flat_map(|(_, times)| ratios(times)).fold(1.0, |reach, ratio| ratio.log2().abs().max(reach));
    let doublings = reach.ceil() as i32;
    let scale = Scale { low: 2f64.powi(-doublings), high: 2f64.powi(doublings) };
    let ticks = (-doublings..=doublings).filter(|power| power % (doublings / 4 + 1) == 0).map(|power| {
        context! { at => scale.place(2f64.powi(power)), label => format!("{}x", 2f64.powi(power.abs())) }
    });
    let rounds = rounds.iter().map(|(label, times)| {
        let [from, at, to] = ratios(times).map(|ratio| scale.place(ratio));
        context! { label, from, at, to, winner => duel.winner(times).map(Engine::name), lead => number(lead(times)), unclear => is_unclear(times) }
    });
    context! {
        engines => duel.engines.map(Engine::name),
        ticks => ticks.collect::<Vec<_>>(),
        rounds => rounds.collect::<Vec<_>>(),
    }
}

/// Each engine's time along a sweep, with both axes logarithmic.
pub fn sweep(report: &Report) -> Option<Value> {
    let (axis, _) = report.heats.first()?.point?;
    let points: Vec<_> = report.heats.iter().filter_map(|heat| Some((heat, heat.point?.1))).collect();
    let across = Scale::around(points.iter().map(|&(_, value)| value as f64));
    let spreads: Vec<_> = report.heats.iter().flat_map(Heat::timed).map(|(_, figures)| figures.warm).collect();
    spreads.first()?;
    let times = Scale::around(spreads.iter().flat_map(|warm| [warm.low, warm.high]));
    let (first, last) = (times.low.log10().floor() as i32, times.high.log10().floor() as i32 + 1);
    // Positions count from the top.
    let down = Scale { low: 10f64.powi(last), high: 10f64.powi(first) };

    let line = |engine: Engine| {
        let mark = |&(heat, value): &(&Heat, usize)| {
            let warm = heat.warm(engine)?;
            let [low, y, high] = [warm.low, warm.median, warm.high].map(|ms| down.place(ms));
            Some(context! { x => across.place(value as f64), y, low, high, value, ms => number(warm.median) })
        };
        let marks: Vec<_> = points.iter().filter_map(mark).collect();
        (!marks.is_empty()).then(|| context! { engine => engine.name(), marks })
    };
    let column = |&(_, value): &(&Heat, usize)| context! { at => across.place(value as f64), label => value };
    let decade = |power: i32| {
        let (ms, decimals) = (10f64.powi(power), (-power).max(0) as usize);
        context! { at => down.place(ms), label => format!("{ms:.decimals$}") }
    };
    Some(context! {
        axis => axis.name(),
        columns => points.iter().map(column).collect::<Vec<_>>(),
        decades => (first..=last).map(decade).collect::<Vec<_>>(),
        lines => report.engines().into_iter().filter_map(line).collect::<Vec<_>>(),
    })
}
