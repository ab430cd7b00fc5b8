//! Submits a frame, and collects its result later.

use super::{List, Session};
use crate::data::error::Result;
use crate::data::memory::{Sink, Source};
use crate::data::picture::Picture;
use crate::data::tensor::{Tensor, TensorView};
use crate::run::exec::Backlog;

/// A result that the GPU may still be working on. Several can be under way at once, and be collected in any order.
/// Dropping one gives it up.
#[must_use]
pub struct Pending<T> {
    pub(crate) result: T,
    backlog: Option<Backlog>,
}

impl<T> Pending<T> {
    pub(crate) fn ready(result: T) -> Self {
        Self { result, backlog: None }
    }

    /// Whether collecting would not have to wait for the GPU. Below OpenGL 3.2, only draws count.
    ///
    /// # Errors
    /// If the device's context cannot be used.
    pub fn is_ready(&self) -> Result<bool> {
        self.backlog.as_ref().map_or(Ok(true), Backlog::is_ready)
    }
}

impl Pending<Vec<Tensor>> {
    /// Waits for the outputs.
    ///
    /// # Errors
    /// If the driver failed or dropped work, or a value overflowed.
    pub fn collect(mut self) -> Result<Vec<Tensor>> {
        self.backlog.map_or(Ok(()), |backlog| backlog.store(&mut sinks(&mut self.result)))?;
        Ok(self.result)
    }
}

impl Pending<Picture> {
    /// Waits for the picture.
    ///
    /// # Errors
    /// If the driver failed or dropped work, or the result has values that are not numbers.
    pub fn collect(mut self) -> Result<Picture> {
        self.backlog.map_or(Ok(()), |backlog| backlog.store(&mut [self.result.samples_mut().into()]))?;
        Ok(self.result)
    }
}

impl<T> std::fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

fn sinks(tensors: &mut [Tensor]) -> List<Sink<'_>> {
    tensors.iter_mut().map(|tensor| Sink::F32(tensor.data_mut())).collect()
}

impl Session {
    /// As [`Session::run_views`], but it returns once the GPU has the work, and the inputs are free to change. Submit
    /// the next frame before collecting this one, and the GPU never waits for the CPU.
    ///
    /// It does wait in the first run at a size, on a software renderer, for a model that checks indices or takes
    /// statistics of a picture in tiles, and where tuning has chosen Winograd's method.
    ///
    /// ```
    /// use fragconv::{Device, Model, Session, TensorView};
    ///
    /// let mut session = Session::new(&Device::open()?, &Model::upscaler())?;
    /// let (dark, light) = ([0.25; 24 * 32], [0.75; 24 * 32]);
    /// let first = session.submit(&[TensorView::new(&[1, 1, 24, 32], &dark)?])?;
    /// let second = session.submit(&[TensorView::new(&[1, 1, 24, 32], &light)?])?;
    /// assert!(first.collect()?[0].data()[1000] < second.collect()?[0].data()[1000]);
    /// # Ok::<(), fragconv::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Session::run`], though some come only from collecting.
    pub fn submit(&mut self, inputs: &[TensorView]) -> Result<Pending<Vec<Tensor>>> {
        let mut result = self.blank_outputs(inputs)?;
        let sources: List<_> = inputs.iter().map(|input| Source::F32(input.data)).collect();
        let backlog = self.start(&sources, &mut sinks(&mut result))?;
        Ok(Pending { result, backlog })
    }

    /// [`Session::submit`] for [`Session::run_picture`].
    ///
    /// # Errors
    /// As [`Session::run_picture`], though some come only from collecting.
    pub fn submit_picture(&mut self, picture: &Picture) -> Result<Pending<Picture>> {
        let mut result = self.blank_picture(picture)?;
        let backlog = self.start(&[picture.samples().into()], &mut [result.samples_mut().into()])?;
        Ok(Pending { result, backlog })
    }

    fn start(&mut self, sources: &[Source], sinks: &mut [Sink]) -> Result<Option<Backlog>> {
        match (&mut self.runner, &self.built) {
            (Some(runner), Some(built)) if built.checks.is_empty() && built.carried.is_empty() => {
                runner.submit(&built.graph, sources, sinks)
            }
            _ => self.execute(sources, sinks, &mut |_, _, _| Ok(())).map(|()| None),
        }
    }
}
