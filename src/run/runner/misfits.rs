//! Steps a kind of layer down to smaller shaders when the driver refuses, spills or does not draw its default.

use std::collections::BTreeMap;

use crate::data::options::Engine;
use crate::data::policy::Budget;
use crate::driver::cache::Cache;
use crate::graph::Graph;
use crate::plan::{Choices, Settings, kind_of, plain};

pub struct Misfits {
    cache: Cache,
    name: String,
    /// How many steps down each kind of layer is: as it is being tried, and as it last worked.
    steps: BTreeMap<u64, usize>,
    proven: BTreeMap<u64, usize>,
}

impl Misfits {
    pub fn new(cache: Cache, engine: Engine) -> Self {
        let name = format!("misfits-{engine}");
        let steps: BTreeMap<_, _> =
            cache.read(&name).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Self { cache, name, proven: steps.clone(), steps }
    }

    /// Replaces the choices for the kinds that have stepped down.
    pub fn apply(&self, choices: &mut Choices, graph: &Graph, settings: &Settings) {
        for (node, conv) in graph.convs() {
            if let Some(&budget) =
                self.steps.get(&kind_of(conv)).and_then(|steps| Budget::STEPS_DOWN.get(steps.wrapping_sub(1)))
            {
                choices.set(node, conv, plain(conv, node.dims, settings.engine, &settings.caps, Some(budget)));
            }
        }
    }

    /// Says whether there was a step left to take.
    pub fn step_down(&mut self, kind: u64) -> bool {
        let steps = self.steps.entry(kind).or_default();
        let left = *steps < Budget::STEPS_DOWN.len();
        *steps += usize::from(left);
        left
    }

    /// Steps are remembered only once they have helped.
    pub fn keep(&mut self) {
        if self.steps != self.proven {
            self.proven = self.steps.clone();
            self.cache.write(&self.name, &serde_json::to_vec(&self.steps).unwrap_or_default());
        }
    }

    /// Takes back the steps that have not helped, and says whether there were any.
    pub fn undo(&mut self) -> bool {
        std::mem::replace(&mut self.steps, self.proven.clone()) != self.proven
    }
}
