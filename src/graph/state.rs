//! State: tensors that one run of a model hands to the next. They are further inputs and outputs of the graph.

use super::builder::{Builder, State};
use super::value::Value;
use crate::data::error::Result;

/// One tensor of the state.
pub struct Slot(usize);

impl Builder {
    pub fn with_state(first_input: usize, shapes: &[Vec<usize>]) -> Self {
        let mut builder = Self::default();
        builder.state =
            State { inputs: first_input..first_input + shapes.len(), shapes: shapes.into(), next: Vec::new() };
        builder
    }

    /// The next slot, with what the last run left in it.
    pub fn recall(&mut self) -> Result<(Slot, Option<Value>)> {
        let slot = self.state.next.len();
        self.state.next.push(None);
        let last =
            self.state.shapes.get(slot).cloned().map(|shape| self.input(self.state.inputs.start + slot, &shape, false));
        Ok((Slot(slot), last.transpose()?))
    }

    pub fn remember(&mut self, Slot(slot): Slot, value: &Value) -> Result<()> {
        self.state.next[slot] = Some(self.stored(value)?);
        Ok(())
    }

    /// The values that the graph must also give.
    pub fn take_state(&mut self) -> Vec<Value> {
        self.state.next.drain(..).map(|value| value.expect("a model fills each slot that it recalls")).collect()
    }

    /// The last `count` frames, oldest first, joined along axis 1. Before the first, it is repeated.
    pub fn history(&mut self, frame: &Value, count: usize) -> Result<Value> {
        if count == 1 {
            return Ok(frame.clone());
        }
        let ((slot, earlier), channels) = (self.recall()?, frame.shape[1]);
        let all = match earlier {
            Some(earlier) => self.concat(&[earlier, frame.clone()], 1)?,
            None => self.select(frame, 1, count * channels, 0.0, |at| Some(at % channels))?,
        };
        let kept = self.slice(&all, 1, channels..count * channels)?;
        self.remember(slot, &kept).map(|()| all)
    }

    /// The frame of so many runs ago.
    pub fn delayed(&mut self, frame: &Value, runs: usize) -> Result<Value> {
        let all = self.history(frame, runs + 1)?;
        self.slice(&all, 1, 0..frame.shape[1])
    }
}
