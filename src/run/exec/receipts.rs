//! Notices work that the driver dropped without an error.
//!
//! Each draw runs inside an occlusion query, which must count the texels of its area, and each dispatch adds one to
//! a counter. They are read after the results have been, so they add no wait of their own.

use std::rc::Rc;

use crate::data::error::{Remedy, Result, ensure, error};
use crate::data::program::Mode;
use crate::driver::{Buffer, Gl, Query};
use crate::plan::{Pass, Plan};

/// How many queries may be outstanding.
const MAX_PENDING: usize = 4096;

struct Draw {
    layer: usize,
    mode: Mode,
    texels: usize,
}

pub struct Receipts {
    gl: Rc<Gl>,
    queries: Vec<Query>,
    /// One for each query that is in use.
    draws: Vec<Draw>,
    /// The counter, and what it should have reached.
    dispatches: Option<(Buffer, u32)>,
    /// No results are read back, so reading receipts would be a wait.
    pub waived: bool,
}

impl Receipts {
    pub fn new(gl: &Rc<Gl>) -> Self {
        Self { gl: gl.clone(), queries: Vec::new(), draws: Vec::new(), dispatches: None, waived: false }
    }

    /// Drops what a failed run left unsettled.
    pub fn forget(&mut self) {
        self.draws.clear();
    }

    pub fn is_full(&self) -> bool {
        self.draws.len() >= MAX_PENDING
    }

    pub fn draw(&mut self, pass: &Pass, layer: usize, draw: impl FnOnce()) -> Result<()> {
        if self.waived {
            if pass.mode != Mode::OverflowCheck {
                draw();
            }
            return Ok(());
        }
        if !self.gl.can_count_fragments() {
            ensure!(
                pass.mode != Mode::OverflowCheck,
                Unsupported,
                "16-bit floats cannot be checked for overflow while the host has an occlusion query running. End it first"
            );
            draw();
            return Ok(());
        }
        if self.queries.len() == self.draws.len() {
            self.queries.push(Query::new(&self.gl)?);
        }
        self.queries[self.draws.len()].count(draw);
        self.draws.push(Draw { layer, mode: pass.mode, texels: pass.area.texels() });
        Ok(())
    }

    pub fn dispatch(&mut self, dispatch: impl FnOnce()) -> Result<()> {
        let (counter, expected) = match &mut self.dispatches {
            Some(dispatches) => dispatches,
            none => none.insert((Buffer::counter(&self.gl)?, 0)),
        };
        counter.bind(0..1);
        dispatch();
        *expected = expected.wrapping_add(1);
        Ok(())
    }

    /// Fails if the driver noted an error, dropped work, or saw a 16-bit value overflow.
    pub fn settle(&mut self, plan: &Plan) -> Result<()> {
        const CAUSE: &str = "The GPU may have been reset";
        self.gl.check("running the model")?;
        for (draw, query) in self.draws.drain(..).zip(&self.queries) {
            let (written, layer) = (query.result(), &plan.layers[draw.layer].name);
            if draw.mode == Mode::OverflowCheck {
                let error = error!(Numeric, "layer {layer:?}: a value is past 65504, the largest 16-bit float");
                if written > 0 {
                    return Err(if self.gl.caps.float_targets {
                        error.with_remedy(Remedy::FullPrecision)
                    } else {
                        error
                    });
                }
            } else {
                let least = if self.gl.caps.level.es || draw.mode == Mode::Partial { 1 } else { draw.texels };
                ensure!(
                    written >= least,
                    Driver with SmallerTiles,
                    "layer {layer:?}: the driver dropped a draw, writing {written} of {} texels. {CAUSE}",
                    draw.texels
                );
            }
        }
        if let Some((counter, expected)) = self.dispatches.as_mut().filter(|_| !self.waived) {
            let counted = counter.read_counter()?;
            let lost = std::mem::replace(expected, counted).wrapping_sub(counted);
            ensure!(lost == 0, Driver with SmallerTiles, "the driver dropped {lost} dispatch(es). {CAUSE}");
        }
        self.gl.check("running the model")
    }
}
