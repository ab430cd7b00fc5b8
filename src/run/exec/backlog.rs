//! Results that are on their way back, and are unpacked and checked only once the GPU has other work.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::Executor;
use super::receipts::Receipts;
use super::transfer::{Parcel, Tray};
use crate::data::error::Result;
use crate::data::memory::Sink;
use crate::driver::{Fence, Gl};
use crate::plan::Plan;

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
    /// Whether a check has found an outlier since this was last asked.
    pub fn found_outlier(&mut self) -> bool {
        std::mem::take(&mut self.batch.receipts.outlier)
    }

    /// Waits for the draws so far, and fails if one was dropped or found a fault.
    pub fn settle(&mut self, plan: &Plan) -> Result<()> {
        self.batch.receipts.settle(plan, &mut self.misfits)
    }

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
        self.gl
            .enter()
            .map(|_entered| self.fence.as_ref().map_or_else(|| self.batch.receipts.are_in(), Fence::is_passed))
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
