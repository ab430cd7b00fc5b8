//! Notices work that the driver dropped without an error.
//!
//! Each draw runs inside an occlusion query, which must count the texels of its area, and each dispatch adds one to
//! a counter. They are read after the results have been, so they add no wait of their own.
//!
//! Where there are no counts, a draw must overwrite a mark in its target, which is read back at once.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::test_draw::TestDraw;
use crate::data::caps::Counts;
use crate::data::error::{Error, Remedy, Result, ensure, error};
use crate::data::program::{Mode, Rule};
use crate::data::tensor::MAX_AXIS;
use crate::data::texture::Area;
use crate::driver::{Buffer, Framebuffer, Gl, Pixels, Query, Texture};
use crate::plan::{Layer, Pass};

/// Any float format holds these exactly. A result may be one of them by chance, but not both.
const MARKS: [f32; 2] = [-12344.0, 23456.0];
/// How many queries may be outstanding.
const MAX_PENDING: usize = 4096;

/// The kinds of convolution whose shaders the driver refused, spilled or did not draw, each with a layer's name.
pub type Failures = BTreeMap<u64, Arc<str>>;

struct Draw {
    layer: Arc<str>,
    kind: Option<u64>,
    mode: Mode,
    texels: usize,
    reports_overflow: bool,
    /// How many it wrote, if that is not for its query to tell.
    written: Option<usize>,
}

pub struct DrawChecks {
    gl: Rc<Gl>,
    queries: Vec<Query>,
    /// Either each has the query with its index, or none has.
    draws: Vec<Draw>,
    /// The counter, and what it should have reached.
    dispatches: Option<(Buffer, u32)>,
    /// The layer of each dispatch that would report an overflow, by its index here.
    reporting: Vec<Arc<str>>,
    /// For draws that could be given neither a query nor a mark, and whether there were any.
    test_draw: Option<TestDraw>,
    unchecked: bool,
    /// The draws need not have drawn anything.
    pub waived: bool,
    pub failures: Failures,
}

impl DrawChecks {
    pub fn new(gl: &Rc<Gl>) -> Self {
        Self {
            gl: gl.clone(),
            queries: Vec::new(),
            draws: Vec::new(),
            dispatches: None,
            reporting: Vec::new(),
            test_draw: None,
            unchecked: false,
            waived: false,
            failures: Failures::default(),
        }
    }

    pub fn forget(&mut self) {
        self.draws.clear();
        // What a run that was given up has reported must not fail the next.
        if self.reporting.drain(..).count() > 0 {
            self.dispatches = None;
        }
    }

    /// Whether the GPU has got to the last draw.
    pub fn are_in(&self) -> bool {
        self.draws.last().is_none_or(|last| last.written.is_some() || self.queries[self.draws.len() - 1].is_ready())
    }

    pub fn is_full(&self) -> bool {
        self.draws.len().max(self.reporting.len()) >= MAX_PENDING
    }

    /// `target` is the texture behind `framebuffer`, unless that is a host's. Writing a mark takes a texture unit, so
    /// `draw` must bind its own.
    pub fn draw(
        &mut self,
        pass: &Pass,
        layer: &Layer,
        (framebuffer, target): (&Framebuffer, Option<&Texture>),
        draw: impl Fn(),
    ) -> Result<()> {
        if self.waived {
            draw();
            return Ok(());
        }
        let written = if self.gl.can_count_fragments() {
            if self.queries.len() == self.draws.len() {
                self.queries.push(Query::new(&self.gl)?);
            }
            self.queries[self.draws.len()].count(draw);
            None
        } else if let Mode::Check(_) = pass.mode {
            let mut texels = vec![[0; 4]; pass.area.texels()];
            framebuffer.clear();
            draw();
            framebuffer.read_bytes(pass.area, texels.as_flattened_mut());
            self.unchecked = true;
            Some(texels.iter().filter(|texel| texel[0] > 0).count())
        } else if let (Mode::Quad | Mode::Triangle, Some(target)) = (pass.mode, target) {
            let overwrites = |&mark: &f32| {
                let (corner, mut texel) = (Area { width: 1, height: 1, ..pass.area }, [mark; 4]);
                target.write(pass.array_layers.start, corner, Pixels::Floats(&texel));
                draw();
                framebuffer.read(corner, target.read_lanes(), &mut texel);
                texel[0] != mark
            };
            Some(if MARKS.iter().any(overwrites) { pass.area.texels() } else { 0 })
        } else {
            draw();
            self.unchecked = true;
            return Ok(());
        };
        let (kind, layer) = (layer.kind(), layer.name.clone());
        let &Pass { mode, area, reports_overflow, .. } = pass;
        self.draws.push(Draw { layer, kind, mode, texels: area.texels(), reports_overflow, written });
        Ok(())
    }

    /// `dispatch` is given the number by which its shader reports an overflow.
    pub fn dispatch(&mut self, pass: &Pass, layer: &Layer, dispatch: impl FnOnce(usize)) -> Result<()> {
        let (counter, expected) = match &mut self.dispatches {
            Some(dispatches) => dispatches,
            none => none.insert((Buffer::counter(&self.gl)?, 0)),
        };
        counter.bind(0, 0..2);
        dispatch(self.reporting.len());
        self.reporting.extend(pass.reports_overflow.then(|| layer.name.clone()));
        *expected = expected.wrapping_add(1);
        Ok(())
    }

    /// Waits for the GPU. Fails if the driver noted an error, dropped work, or a value broke a rule.
    pub fn verify(&mut self) -> Result<()> {
        const CAUSE: &str = "The GPU may have been reset";
        self.gl.check("running the model")?;
        let mut draws = std::mem::take(&mut self.draws);
        for (index, draw) in draws.drain(..).enumerate() {
            let (written, layer) = (draw.written.unwrap_or_else(|| self.queries[index].result()), draw.layer);
            if let Mode::Check(rule) = draw.mode {
                if written > 0 {
                    return Err(broken(rule, self.gl.caps.float_targets).within(format_args!("layer {layer:?}")));
                }
            } else {
                let least =
                    if self.gl.caps.counts == Counts::Any || draw.mode == Mode::Partial { 1 } else { draw.texels };
                // A draw that overflowed everywhere cannot be told from a shader that the driver will not run.
                let may_overflow = draw.reports_overflow && written < least;
                if written < least && (written == 0 || !may_overflow) {
                    self.failures.extend(draw.kind.zip(Some(layer.clone())));
                }
                if may_overflow && self.still_draws()? {
                    return Err(broken(Rule::NoOverflow, true).within(format_args!("layer {layer:?}")));
                }
                ensure!(
                    written >= least,
                    Driver with SmallerTiles,
                    "layer {layer:?}: the driver dropped a draw, writing {written} of {} texels. {CAUSE}",
                    draw.texels
                );
            }
        }
        // The next frame then allocates nothing.
        self.draws = draws;
        if std::mem::take(&mut self.unchecked) {
            ensure!(self.still_draws()?, Driver with SmallerTiles, "the driver dropped a draw, and draws no more. {CAUSE}");
        }
        if let Some((counter, expected)) = &mut self.dispatches {
            let [counted, overflow] = counter.read_counter()?;
            let lost = std::mem::replace(expected, counted).wrapping_sub(counted);
            // The shaders keep the largest complement, which is that of the first.
            if let Some(layer) = self.reporting.drain(..).nth(!overflow as usize) {
                self.dispatches = None;
                return Err(broken(Rule::NoOverflow, true).within(format_args!("layer {layer:?}")));
            }
            ensure!(lost == 0, Driver with SmallerTiles, "the driver dropped {lost} dispatch(es). {CAUSE}");
        }
        self.gl.check("running the model")
    }

    fn still_draws(&mut self) -> Result<bool> {
        let test_draw = match &mut self.test_draw {
            Some(test_draw) => test_draw,
            none => none.insert(TestDraw::new(&self.gl)?),
        };
        Ok(test_draw.succeeds())
    }
}

fn broken(rule: Rule, has_float_targets: bool) -> Error {
    match rule {
        Rule::Index(length) => error!(Invalid, "an index is outside an axis of length {length}"),
        Rule::Exact(_) => error!(Numeric, "an integer left its type, or reached {MAX_AXIS}, where shaders round"),
        Rule::NoNan => error!(Numeric, "the result has values that are not a number"),
        Rule::NoOutlier => error!(Numeric, "its input has values that are far larger than their neighbours"),
        Rule::NoOverflow => {
            let error = error!(Numeric, "a value is past 65504, the largest 16-bit float");
            if has_float_targets { error.with_remedy(Remedy::FullPrecision) } else { error }
        }
    }
}
