//! Results that are on their way back, and are unpacked and checked only once the GPU has other work.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::{Rc, Weak};

use super::Executor;
use super::receipts::Receipts;
use super::transfer::Tray;
use crate::data::error::Result;
use crate::data::memory::{Region, Sink, Texels};
use crate::driver::{Fence, Gl};
use crate::plan::Plan;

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

/// All that one run of a plan leaves to be done. An executor keeps a ring of these.
pub struct Batch {
    pub receipts: Receipts,
    /// Each with its output, and in the tray of the same index.
    pub parcels: Vec<(usize, Parcel)>,
    pub trays: Vec<Tray>,
    pub scratch: Vec<f32>,
}

impl Batch {
    pub fn new(gl: &Rc<Gl>) -> Self {
        Self { receipts: Receipts::new(gl), parcels: Vec::new(), trays: Vec::new(), scratch: Vec::new() }
    }
}

/// A batch that the GPU may still be working on.
pub struct Backlog {
    gl: Rc<Gl>,
    plan: Rc<Plan>,
    batch: Batch,
    fence: Option<Fence>,
    spare: Weak<RefCell<Vec<Batch>>>,
}

impl Executor {
    /// Hands over what the last run of `plan` left waiting.
    pub fn backlog(&mut self, plan: Rc<Plan>) -> Result<Backlog> {
        let next = self.spare_batches.borrow_mut().pop().unwrap_or_else(|| Batch::new(&self.gl));
        let (batch, spare) = (std::mem::replace(&mut self.batch, next), Rc::downgrade(&self.spare_batches));
        Ok(Backlog { gl: self.gl.clone(), plan, batch, fence: Fence::after_all(&self.gl)?, spare })
    }
}

impl Backlog {
    /// Whether storing would not have to wait, as far as the driver can tell.
    pub fn is_ready(&self) -> Result<bool> {
        self.gl.enter().map(|_entered| self.fence.as_ref().is_none_or(Fence::is_passed))
    }

    pub fn store(mut self, sinks: &mut [Sink]) -> Result<()> {
        let _entered = self.gl.enter()?;
        let Batch { receipts, parcels, trays, scratch } = &mut self.batch;
        receipts.settle(&self.plan, &mut Vec::new())?;
        for ((output, parcel), tray) in parcels.drain(..).zip(trays) {
            parcel.store(tray.values()?, &mut sinks[output], scratch)?;
        }
        self.fence = None;
        if let Some(spare) = self.spare.upgrade() {
            spare.borrow_mut().push(self.batch);
        }
        Ok(())
    }
}
