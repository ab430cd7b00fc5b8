//! Plans each tile, and keeps the plans for the next run.

use std::collections::HashMap;
use std::rc::Rc;

use crate::data::error::Result;
use crate::data::texture::Surface;
use crate::graph::Tile;
use crate::plan::{Choices, Memo, Plan, Settings, StateLinks, connect, keep_state, lower};

/// Plans are kept if there are no more tiles than this.
const MAX_KEPT_PLANS: usize = 256;

/// After a change to a public field, the plans must be [forgotten](Plans::forget).
pub struct Plans {
    pub settings: Settings,
    pub choices: Choices,
    pub memo: Memo,
    /// The host's textures that take the place of the first input and of the result.
    pub host_input: Option<Surface>,
    pub host_output: Option<Surface>,
    pub state: StateLinks,
    /// By segment and tile.
    kept: HashMap<[usize; 2], Rc<Plan>>,
}

impl Plans {
    pub fn new(settings: Settings) -> Self {
        let (memo, choices) = (Memo::new(&settings.caps), Choices::default());
        Self {
            settings,
            choices,
            memo,
            host_input: None,
            host_output: None,
            state: StateLinks::default(),
            kept: HashMap::new(),
        }
    }

    pub fn forget(&mut self) {
        self.kept.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn draws_to_host(&self, tile: Tile) -> bool {
        self.host_output.is_some() && tile.gives_results()
    }

    pub fn get(&mut self, tile: Tile) -> Result<Rc<Plan>> {
        if let Some(plan) = self.kept.get(&[tile.segment, tile.index]) {
            return Ok(plan.clone());
        }
        let mut plan = lower(&tile.graph(), &self.settings, &self.choices, &mut self.memo)?;
        if let Some(input) = self.host_input {
            let output = self.host_output.filter(|_| tile.gives_results());
            plan = connect(plan, input, output, &self.settings, &mut self.memo.shaders)?;
        }
        // The inputs after the schedule's own, and the outputs of all segments but the last, lie between segments.
        let mut state = self.state.clone();
        state.inputs.1.truncate(tile.schedule.inputs.saturating_sub(state.inputs.0));
        state.outputs.1.retain(|_| tile.gives_results());
        let plan = Rc::new(keep_state(plan, &state, &mut self.memo.shaders)?);
        if tile.schedule.tile_count() <= MAX_KEPT_PLANS {
            self.kept.insert([tile.segment, tile.index], plan.clone());
        }
        Ok(plan)
    }
}
