//! Results that were read back, and wait to be unpacked until the GPU is busy with the next tile.

use std::ops::Range;

use crate::data::error::Result;
use crate::data::memory::{Region, Sink, Texels};

/// Where the texels of one group of channels belong.
pub struct Parcel {
    pub region: Region,
    pub batch: Range<usize>,
    pub channels: Range<usize>,
    /// The lines of cells in each batch entry.
    pub lines: usize,
    /// How the texels lie, without their values.
    pub shape: Texels<'static>,
}

impl Parcel {
    pub fn store(&self, values: &[f32], sink: &mut Sink, scratch: &mut Vec<f32>) -> Result<()> {
        self.batch.clone().enumerate().try_for_each(|(index, n)| {
            let values = &values[index * self.lines * self.shape.line * self.shape.lanes..];
            sink.scatter(&self.region, n, self.channels.clone(), &Texels { values, ..self.shape }, scratch)
        })
    }
}

#[derive(Default)]
pub struct Backlog {
    /// Another tile follows. If none does, texels are stored at once, while they are in the CPU's cache.
    pub open: bool,
    /// Each with its output and its values.
    waiting: Vec<(usize, Parcel, Vec<f32>)>,
    spare: Vec<Vec<f32>>,
    scratch: Vec<f32>,
}

impl Backlog {
    /// Drops what a failed run left.
    pub fn clear(&mut self) {
        self.waiting.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// If the parcel has to wait, its `values` are exchanged for a spare buffer.
    pub fn deliver(&mut self, output: usize, parcel: Parcel, values: &mut Vec<f32>, sinks: &mut [Sink]) -> Result<()> {
        if !self.open {
            return parcel.store(values, &mut sinks[output], &mut self.scratch);
        }
        self.waiting.push((output, parcel, std::mem::replace(values, self.spare.pop().unwrap_or_default())));
        Ok(())
    }

    pub fn store(&mut self, sinks: &mut [Sink]) -> Result<()> {
        for (output, parcel, values) in self.waiting.drain(..) {
            parcel.store(&values, &mut sinks[output], &mut self.scratch)?;
            self.spare.push(values);
        }
        Ok(())
    }
}
