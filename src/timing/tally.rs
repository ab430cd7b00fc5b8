//! Follows a run step by step, and books each stretch of steps to a phase and a layer.

use std::time::Duration;

use super::clock::{Clock, Lap};
use super::{LayerTiming, Timing};
use crate::data::memory::Region;
use crate::data::program::Mode;
use crate::plan::{Action, Download, Piece, Plan, Step};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Upload,
    /// The GPU's work on the layer with this index.
    Work(usize),
    Readback,
}

impl Phase {
    fn of(step: &Step) -> Self {
        match step.action {
            Action::Upload { .. } => Self::Upload,
            Action::Download(_) => Self::Readback,
            _ => Self::Work(step.layer),
        }
    }
}

pub struct Tally {
    clock: Clock,
    timing: Timing,
    /// Summed over the tiles.
    layers: Vec<(LayerTiming, Lap)>,
    /// Where in `layers` each layer of the current tile is.
    slots: Vec<usize>,
}

impl Tally {
    pub fn start(mut clock: Clock) -> Self {
        clock.start();
        Self { clock, timing: Timing::default(), layers: Vec::new(), slots: Vec::new() }
    }

    /// Must be called after each step.
    pub fn watch(&mut self, plan: &Plan, index: usize) {
        if index == 0 {
            self.begin_tile(plan);
        }
        let step = &plan.steps[index];
        self.count(plan, step);
        // Waiting after every draw would keep the GPU from overlapping them, as it does in a real run.
        let phase = Phase::of(step);
        if plan.steps.get(index + 1).is_some_and(|next| Phase::of(next) == phase) {
            return;
        }
        let lap = self.clock.stop();
        match phase {
            Phase::Upload => self.timing.upload += lap.wall,
            Phase::Work(layer) => self.layers[self.slots[layer]].1 += lap,
            Phase::Readback => self.timing.readback += lap.wall,
        }
        self.clock.start();
    }

    /// A tile lacks the layers that its outputs do not need, so they are matched by name and order.
    fn begin_tile(&mut self, plan: &Plan) {
        self.slots.clear();
        let mut next = 0;
        for layer in &plan.layers {
            let same = |(known, _): &(LayerTiming, Lap)| known.name == *layer.name && known.operator == layer.operator;
            match self.layers[next..].iter().position(same) {
                Some(skipped) => next += skipped,
                None => {
                    let (name, operator) = (layer.name.to_string(), layer.operator);
                    self.layers.insert(next, (LayerTiming { name, operator, ..Default::default() }, Lap::default()));
                }
            }
            self.layers[next].0.multiply_adds += layer.multiply_adds;
            self.slots.push(next);
            next += 1;
        }
    }

    fn count(&mut self, plan: &Plan, step: &Step) {
        let bytes = |texture: usize, texels: usize| texels as u64 * plan.textures[texture].format.texel_bytes() as u64;
        match &step.action {
            Action::Upload { region, to, .. } => self.timing.uploaded_bytes += transferred(region, to),
            Action::Download(Download { region, from, .. }) => self.timing.read_back_bytes += transferred(region, from),
            Action::Copy { to, area, .. } => self.timing.copied_bytes += bytes(*to, area.texels()),
            Action::Pass(pass) => {
                self.layers[self.slots[step.layer]].0.passes += 1;
                if !matches!(pass.mode, Mode::Check(_)) {
                    self.timing.written_bytes += bytes(pass.target, pass.area.texels() * pass.array_layers.len());
                }
            }
            _ => {}
        }
    }

    /// The GPU's times come from its own clock if that is `trusted`, and agrees with the wall clock's on every layer too.
    pub fn finish(self, trusted: bool) -> Timing {
        let mut total = Lap::default();
        self.layers.iter().for_each(|&(_, lap)| total += lap);
        let timer_queries = trusted && self.layers.iter().all(|(layer, lap)| layer.passes == 0 || lap.clocks_agree());
        let time = |lap: Lap| -> Duration { if timer_queries { lap.gpu } else { lap.wall } };
        let layers = self.layers.into_iter().filter(|(layer, _)| layer.passes > 0);
        let layers = layers.map(|(layer, lap)| LayerTiming { gpu: time(lap), ..layer }).collect();
        Timing { gpu: time(total), timer_queries, layers, ..self.timing }
    }
}

/// The bytes of the caller's tensor that one upload or readback moves.
fn transferred(region: &Region, piece: &Piece) -> u64 {
    let axes = if matches!(piece, Piece::Channel { .. }) { &region.dims[2..] } else { &region.dims[..] };
    axes.iter().fold(size_of::<f32>() as u64, |bytes, &length| bytes * length as u64)
}
