//! Chooses each convolution's variant by timing the candidates on the driver at hand.
//!
//! Candidates run on a sample: a layer of the same kind with random weights and few channels, which compiles
//! quickly and stands for every layer like it. Their ranking is cached.

mod sample;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::exec::{Executor, Programs};
use crate::data::error::{Result, ensure};
use crate::data::hash_of;
use crate::data::memory::{Sink, Source};
use crate::data::op::{Conv, Dims};
use crate::data::options::Precision;
use crate::data::tensor::noise;
use crate::driver::cache::Cache;
use crate::graph::{Graph, Node};
use crate::plan::{Action, Choices, Memo, Settings, Variant, candidates, lower, weights_key};

/// The most weights of one model that go into shader text, since each takes time to compile. It should also keep
/// a model under about 500 programs, past which llvmpipe compiles some anew in every run.
const MAX_LITERALS: usize = 160_000;
/// A layer with less than this share of the work keeps its default.
const LEAST_SHARE: f64 = 0.004;
/// A candidate replaces the default only if it is faster by more than the noise.
const MARGIN: f64 = 0.95;
/// Candidates are timed in so many rounds, with those past the fewest only while there is time.
const ROUNDS: RangeInclusive<usize> = 5..=21;
const TIME_FOR_ROUNDS: Duration = Duration::from_millis(600);

pub struct Tuner {
    cache: Cache,
    /// Fastest first, by the name of the sample.
    rankings: HashMap<String, Vec<Variant>>,
}

impl Tuner {
    pub fn new(cache: Cache) -> Self {
        Self { cache, rankings: HashMap::new() }
    }

    /// Whether this very model was tuned before, so that its programs can be expected in the cache.
    pub fn knows(&self, graph: &Graph, settings: &Settings) -> bool {
        settings.caps.program_binaries && self.cache.read(&model_name(graph, settings)).is_some()
    }

    /// The context must be entered.
    pub fn choose(&mut self, graph: &Graph, settings: &Settings, executor: &Executor) -> Result<Choices> {
        let least = graph.multiply_adds() as f64 * LEAST_SHARE;
        let mut layers: Vec<_> = graph.convs().filter(|(node, _)| node.multiply_adds() as f64 >= least).collect();
        // Literals repay their compiling best where each is used on the most pixels.
        layers.sort_by_key(|(node, _)| std::cmp::Reverse(node.dims[2] * node.dims[3]));
        let (mut choices, mut literals) = (Choices::defaults(graph, settings.engine, &settings.caps), 0);
        for (node, conv) in layers {
            let ranking = self.ranking(node, conv, settings, executor)?;
            let candidates = candidates(conv, node.dims, settings.engine, &settings.caps);
            let affordable = |variant: &&Variant| literals + variant.literals(conv) <= MAX_LITERALS;
            if let Some(&best) = ranking.iter().filter(|variant| candidates.contains(variant)).find(affordable) {
                log::debug!("layer {:?}: {best}", node.name);
                literals += best.literals(conv);
                choices.set(node, conv, best);
            }
        }
        let name = model_name(graph, settings);
        if self.cache.read(&name).is_none() {
            self.cache.write(&name, &[]);
        }
        Ok(choices)
    }

    fn ranking(&mut self, node: &Node, conv: &Conv, settings: &Settings, executor: &Executor) -> Result<Vec<Variant>> {
        let (sample, dims) = sample::of(conv, node.dims, &settings.caps.policy);
        let candidates = candidates(&sample, dims, settings.engine, &settings.caps);
        let name =
            format!("ranking-{:016x}", hash_of(&(&sample, dims, &candidates, settings.engine, settings.precision)));
        let cached = || serde_json::from_slice(&self.cache.read(&name)?).ok();
        let ranking = match self.rankings.get(&name).cloned().or_else(cached) {
            Some(ranking) => ranking,
            None => {
                if self.rankings.is_empty() {
                    log::info!("tuning for this driver; the result is kept for later runs");
                }
                let ranking = race(&sample, dims, &candidates, settings, executor)?;
                self.cache.write(&name, &serde_json::to_vec(&ranking).unwrap_or_default());
                ranking
            }
        };
        Ok(self.rankings.entry(name).or_insert(ranking).clone())
    }
}

fn model_name(graph: &Graph, settings: &Settings) -> String {
    let layers: Vec<_> = graph.convs().map(|(_, conv)| weights_key(conv)).collect();
    format!("tuned-{:016x}", hash_of(&(layers, settings.engine, settings.precision)))
}

/// The candidates that work here, fastest first. One that fails, or disagrees with the default, is left out.
fn race(
    conv: &Conv,
    dims: Dims,
    candidates: &[Variant],
    settings: &Settings,
    executor: &Executor,
) -> Result<Vec<Variant>> {
    let gl = &executor.gl;
    let input = noise(sample::graph(conv, dims).nodes[0].dims.iter().product());
    let run = |executor: &mut Executor, conv: &Conv, variant: Variant| -> Result<_> {
        let choices = Choices::by(&sample::graph(conv, dims), |_, _| variant);
        let settings = Settings { byte_input: false, ..settings.clone() };
        let plan = lower(&sample::graph(conv, dims), &settings, &choices, &mut Memo::new(&settings.caps))?;
        let mut output = vec![0.0; dims.iter().product()];
        executor.prepare(&plan)?;
        executor.run(&plan, &[Source::F32(&input)], &mut [Sink::F32(&mut output)], &mut |_, _, _| Ok(()))?;
        Ok((plan, output))
    };
    let new_executor = || Executor::new(gl, Programs::new(gl, &Cache::default(), None));
    let tolerance =
        if settings.precision == Precision::F32 { 1e-5 } else { 1e-2 } * (conv.weights.len() / conv.outputs) as f32;
    let start = |variant: Variant, default: Option<&mut Executor>| -> Result<_> {
        let (conv, mut executor) = (sample::quick_to_compile(conv, &variant), new_executor()?);
        let (mut plan, output) = run(&mut executor, &conv, variant)?;
        if let Some(default) = default {
            let (_, expected) = run(default, &conv, candidates[0])?;
            let agrees = output.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
            ensure!(agrees, Numeric, "it gives another result");
        }
        // The input stays in its texture, and only the drawing is timed.
        plan.steps.retain(|step| !matches!(step.action, Action::Upload { .. } | Action::Download { .. }));
        Ok((variant, executor, plan, Vec::new()))
    };
    let mut runners = vec![start(candidates[0], None)?];
    for &variant in &candidates[1..] {
        let runner = start(variant, Some(&mut runners[0].1));
        runners.extend(runner.inspect_err(|error| log::debug!("{variant} is left out: {error}")).ok());
    }
    // In alternation, so that a busy moment does not fall on one candidate alone.
    let started = Instant::now();
    for _ in (0..*ROUNDS.end()).take_while(|round| round < ROUNDS.start() || started.elapsed() < TIME_FOR_ROUNDS) {
        for (_, executor, plan, times) in &mut runners {
            let start = Instant::now();
            executor.run(plan, &[], &mut [], &mut |_, _, _| Ok(()))?;
            gl.finish();
            times.push(start.elapsed());
        }
    }
    // The median, since one lucky run would decide a minimum.
    let median = |times: &mut [Duration]| *times.select_nth_unstable(times.len() / 2).1;
    let mut ranking: Vec<_> =
        runners.into_iter().map(|(variant, .., mut times)| (median(&mut times), variant)).collect();
    ranking.iter().for_each(|(time, variant)| log::debug!("{time:9.2?} for {variant}"));
    ranking[0].0 = ranking[0].0.mul_f64(MARGIN);
    ranking.sort_by_key(|&(time, _)| time);
    Ok(ranking.into_iter().map(|(_, variant)| variant).collect())
}
