//! What a layer gets when its shader fails: smaller ones if the driver refuses, spills or does not draw it, and the
//! plain sum if Winograd's method meets an outlier.

use std::collections::BTreeMap;

use crate::data::options::Engine;
use crate::data::policy::Budget;
use crate::driver::cache::Cache;
use crate::graph::Graph;
use crate::plan::{Choices, Settings, budgeted, kind_of};
use crate::run::exec::Failures;

pub struct Fallbacks {
    cache: Cache,
    engine: Engine,
    /// How many steps down each kind of layer is: as it is being tried, and as it last worked.
    steps: BTreeMap<u64, usize>,
    helpful: BTreeMap<u64, usize>,
    /// A run with the current choices has succeeded, so a dropped draw is no fault of its shader.
    pub proven: bool,
    /// A layer's input has had one, and the next inputs may too.
    pub met_outlier: bool,
}

fn name_in_cache(engine: Engine) -> String {
    format!("fallbacks-{engine}")
}

impl Fallbacks {
    pub fn new(cache: Cache, engine: Engine) -> Self {
        let stored = cache.read(&name_in_cache(engine));
        let steps: BTreeMap<_, _> = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Self { cache, engine, helpful: steps.clone(), steps, proven: false, met_outlier: false }
    }

    /// Replaces the choices for the kinds that have stepped down.
    pub fn apply(&self, choices: &mut Choices, graph: &Graph, settings: &Settings) {
        for (node, conv) in graph.convs() {
            if let Some(&budget) =
                self.steps.get(&kind_of(conv)).and_then(|steps| Budget::STEPS_DOWN.get(steps.wrapping_sub(1)))
            {
                choices.set(node, conv, budgeted(conv, node.dims, settings.engine, &settings.caps, budget));
            }
        }
    }

    /// Says whether there is something else to try.
    pub fn react_to(&mut self, unfit: Failures, outlier: bool) -> bool {
        if outlier {
            log::debug!("a layer's input is too uneven for Winograd's method, so all layers get the plain sum");
            self.met_outlier = true;
            return true;
        }
        let mut changed = false;
        for (kind, layer) in unfit.into_iter().filter(|_| !self.proven && self.engine.is_tuned()) {
            let steps = self.steps.entry(kind).or_default();
            if *steps < Budget::STEPS_DOWN.len() {
                log::debug!("layer {layer:?} does not fit this driver, so it gets smaller shaders");
                (*steps, changed) = (*steps + 1, true);
            }
        }
        changed
    }

    /// After a run that succeeded. Steps are remembered only once they have helped.
    pub fn keep(&mut self) {
        self.proven = true;
        if self.steps != self.helpful {
            self.helpful = self.steps.clone();
            self.cache.write(&name_in_cache(self.engine), &serde_json::to_vec(&self.steps).unwrap_or_default());
        }
    }

    /// Takes back the steps that have not helped, and says whether there were any.
    pub fn undo(&mut self) -> bool {
        std::mem::replace(&mut self.steps, self.helpful.clone()) != self.helpful
    }
}
