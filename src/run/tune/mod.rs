//! Chooses each convolution's variant by timing the candidates on the driver at hand, for as long as it may.
//!
//! Candidates run on a sample: a layer of the same kind with random weights and few channels, which compiles
//! quickly and stands for every layer like it, in any model. Each finding is cached at once, so a later run goes on
//! where this one stopped.

mod race;
mod sample;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use web_time::Instant;

use self::race::Track;
use self::sample::{Sample, suitable};
use super::exec::Executor;
use crate::data::error::Result;
use crate::data::hash_of;
use crate::data::op::Conv;
use crate::data::options::{Optimize, Options};
use crate::driver::cache::Cache;
use crate::graph::{Graph, Node};
use crate::plan::{Choices, Memo, Plan, Settings, Variant, lower, weights_key};

/// The most weights of one model that go into shader text, since each takes time to compile. It should also keep
/// a model under about 500 programs, past which llvmpipe compiles some anew in every run.
const MAX_LITERALS: usize = 160_000;
/// A layer with less than this share of the work keeps its default.
const LEAST_SHARE: f64 = 0.004;
/// A candidate replaces the default only if it is faster by more than the noise.
const MARGIN: f32 = 0.95;
const DEFAULT_TIME: Duration = Duration::from_secs(15);
/// How often the user is told what is happening.
const BETWEEN_NOTES: Duration = Duration::from_secs(5);

/// Each candidate that was tried on a sample, and its time as a share of the default's, unless it failed.
type Record = Vec<(Variant, Option<f32>)>;

pub struct Tuner {
    cache: Cache,
    /// What is in the cache, or would be if there were one.
    known: HashMap<String, Vec<u8>>,
    options: Options,
    /// Whether the current graph has had its tuning.
    pub is_done: bool,
    /// The multiply-adds of all runs so far, as minutes of this driver's time.
    minutes_of_work: f64,
    time_left: Duration,
}

/// What is being tuned, and what its programs are built with.
pub struct Subject<'a> {
    pub graph: &'a Graph,
    /// A typical tile of the graph.
    pub tile: &'a Graph,
    pub settings: &'a Settings,
    pub memo: &'a mut Memo,
    pub executor: &'a mut Executor,
    pub allows_winograd: bool,
}

/// The layers that one sample stands for, those with the most pixels first: literals repay compiling best there.
struct Family<'a> {
    sample: Sample,
    layers: Vec<(&'a Node, &'a Conv)>,
}

impl Tuner {
    pub fn new(cache: Cache, options: &Options) -> Self {
        let time_left = options.tuning_time.unwrap_or(DEFAULT_TIME);
        Self { cache, known: HashMap::new(), options: options.clone(), is_done: false, minutes_of_work: 0.0, time_left }
    }

    /// How long to tune before this run of `graph`, if at all. With no time, earlier findings are looked up.
    pub fn time_for(&mut self, graph: &Graph, settings: &Settings, is_first: bool, is_frame: bool) -> Option<Duration> {
        self.minutes_of_work += graph.multiply_adds() as f64 / settings.caps.policy.long_job as f64;
        // If this very model was tuned before, its programs can be expected in the cache.
        let is_known = || settings.caps.program_binaries && self.cache.read(&model_name(graph, settings)).is_some();
        match self.options.optimize {
            _ if self.is_done || !settings.engine.is_tuned() => None,
            Optimize::Throughput => Some(self.time_left),
            // A fifth of the job's time. A host that draws frames would see the pause as a stall.
            Optimize::Auto if self.minutes_of_work > 1.0 && !is_frame => {
                Some(self.time_left.min(Duration::from_secs_f64(60.0 * self.minutes_of_work / 5.0)))
            }
            Optimize::Auto => (is_first && is_known()).then_some(Duration::ZERO),
            Optimize::Startup => None,
        }
    }

    /// The best choices that are known, or can be found within `budget`. The context must be entered.
    pub fn choose(&mut self, mut subject: Subject, budget: Duration) -> Result<Choices> {
        let interrupt = self.options.interrupt.clone();
        let (Subject { graph, settings, .. }, start) = (&subject, Instant::now());
        let (graph, settings) = (*graph, *settings);
        let left = || interrupt.check().map_or(Duration::ZERO, |()| budget.saturating_sub(start.elapsed()));
        let (families, mut choices) = (families(graph, settings), Choices::defaults(graph, settings));
        let (mut track, mut noted, mut finished) = (Track::new(&subject.executor.gl, settings)?, None::<Instant>, true);
        // Fewer multiplications and literals gain the most, so every family tries those before any tries the rest.
        for bold in [true, false] {
            for family in &families {
                let mut record: Record = self.read(&family.sample.name);
                let mut untried = family.sample.candidates[1..].to_vec();
                untried
                    .retain(|&variant| is_bold(variant) == bold && record.iter().all(|&(tried, _)| tried != variant));
                for variant in untried.into_iter().rev() {
                    if !left().is_zero() && noted.is_none_or(|noted| noted.elapsed() > BETWEEN_NOTES) {
                        log::info!(
                            "tuning for this driver, now on layer {:?}; the result is kept for later runs",
                            family.layers[0].0.name
                        );
                        noted = Some(Instant::now());
                    }
                    let Some(share) = track.race(&family.sample, variant, left())? else {
                        finished = false;
                        continue;
                    };
                    record.push((variant, share));
                    self.write(&family.sample.name, &record);
                }
                finished &= self.adopt(family, &record, &mut choices, &mut subject, &left)?;
            }
        }
        interrupt.check()?;
        for (node, conv) in families.iter().flat_map(|family| &family.layers) {
            log::debug!("layer {:?}: {}", node.name, choices.of(node, conv));
        }
        if !finished && !budget.is_zero() {
            log::info!("tuning has used its {:.0} s; a later run can go on from here", budget.as_secs_f32());
        }
        let name = model_name(graph, settings);
        let built: Vec<(u64, Variant)> = self.read(&name);
        self.write(&name, &built);
        // What was only looked up can still be tuned further, once the job has grown long.
        self.is_done = self.options.optimize == Optimize::Throughput || self.minutes_of_work > 1.0;
        self.time_left = self.time_left.saturating_sub(start.elapsed());
        Ok(choices)
    }

    /// Gives each layer the fastest variant that it can afford, and says whether time was no obstacle.
    fn adopt(
        &mut self,
        family: &Family,
        record: &Record,
        choices: &mut Choices,
        subject: &mut Subject,
        left: &dyn Fn() -> Duration,
    ) -> Result<bool> {
        let (graph, settings) = (subject.graph, subject.settings);
        let measured = record.iter().filter_map(|&(variant, share)| Some((share?, variant)));
        let mut ranking: Vec<_> = measured.chain([(1.0, family.sample.candidates[0])]).collect();
        ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (name, mut in_time) = (model_name(graph, settings), true);
        let mut built: Vec<(u64, Variant)> = self.read(&name);
        for &(node, conv) in &family.layers {
            let mut suitable = suitable(node, conv, settings);
            suitable.retain(|variant| subject.allows_winograd || !variant.transforms());
            // A layer's default is not always its sample's.
            let current = Some(choices.of(node, conv)).filter(|it| suitable.contains(it)).unwrap_or(suitable[0]);
            let to_beat = MARGIN * ranking.iter().find(|(_, variant)| *variant == current).map_or(1.0, |own| own.0);
            for &(_, variant) in
                ranking.iter().filter(|(share, variant)| *share < to_beat && suitable.contains(variant))
            {
                let mut with = choices.clone();
                with.set(node, conv, variant);
                if graph.convs().map(|(node, conv)| with.of(node, conv).literals(conv)).sum::<usize>() > MAX_LITERALS {
                    continue;
                }
                // A layer's own literals take longer to compile than its sample's did, and that counts as tuning too.
                if variant.literals(conv) > 0 && !built.contains(&(weights_key(conv), variant)) {
                    if left().is_zero() || !subject.build(node, &with, left)? {
                        in_time = false;
                        continue;
                    }
                    built.push((weights_key(conv), variant));
                    self.write(&name, &built);
                }
                *choices = with;
                break;
            }
        }
        Ok(in_time)
    }

    fn read<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        let bytes = self.known.get(name).cloned().or_else(|| self.cache.read(name));
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn write(&mut self, name: &str, value: &impl Serialize) {
        let bytes = serde_json::to_vec(value).unwrap_or_default();
        if self.cache.read(name).as_ref() != Some(&bytes) {
            self.cache.write(name, &bytes);
        }
        self.known.insert(name.to_owned(), bytes);
    }
}

impl Subject<'_> {
    /// Builds a layer's programs, and says whether there was time for all. Those that were built stay cached.
    fn build(&mut self, node: &Node, choices: &Choices, left: &dyn Fn() -> Duration) -> Result<bool> {
        let mut plan = lower(self.tile, self.settings, choices, self.memo)?;
        plan.steps.retain(|step| plan.layers[step.layer].name == node.name);
        let mut seen = HashSet::new();
        self.executor.compile(&plan, &mut seen, &|| !left().is_zero())?;
        Ok(plan.passes().all(|pass| seen.contains(&pass.setup.shader.id)))
    }
}

fn is_bold(variant: Variant) -> bool {
    variant.transforms() || variant.blocking().weights.is_literal()
}

/// Those with the most work first.
fn families<'a>(graph: &'a Graph, settings: &Settings) -> Vec<Family<'a>> {
    let (least, mut families) = (graph.multiply_adds() as f64 * LEAST_SHARE, Vec::<Family>::new());
    let mut layers: Vec<_> = graph.convs().filter(|(node, _)| node.multiply_adds() as f64 >= least).collect();
    layers.sort_by_key(|(node, _)| Reverse(node.dims[2] * node.dims[3]));
    for (node, conv) in layers {
        let sample = Sample::of(conv, node.dims, settings);
        match families.iter_mut().find(|family| family.sample.name == sample.name) {
            Some(family) => family.layers.push((node, conv)),
            None => families.push(Family { sample, layers: vec![(node, conv)] }),
        }
    }
    families.sort_by_key(|family| Reverse(family.layers.iter().map(|(node, _)| node.multiply_adds()).sum::<u64>()));
    families
}

/// The plan of each sample under each of its candidates, named after the first layer that it stands for.
pub fn candidate_plans(graph: &Graph, settings: &Settings) -> Result<Vec<Plan>> {
    let mut plans = Vec::new();
    for Family { sample, layers } in families(graph, settings) {
        for &variant in &sample.candidates {
            let mut plan = sample.plan(&sample.quick_to_compile(variant), variant, settings)?;
            plan.layers.iter_mut().for_each(|layer| layer.name = format!("{} (candidate)", layers[0].0.name).into());
            plans.push(plan);
        }
    }
    Ok(plans)
}

fn model_name(graph: &Graph, settings: &Settings) -> String {
    let layers: Vec<_> = graph.convs().map(|(_, conv)| weights_key(conv)).collect();
    format!("built-{:016x}", hash_of(&(layers, settings.engine, settings.precision)))
}
