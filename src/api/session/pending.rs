//! Submits a frame, and collects its result later.

use super::{List, Session, sources};
use crate::data::error::Result;
use crate::data::memory::Sink;
use crate::data::picture::Picture;
use crate::data::tensor::{Tensor, TensorView};
use crate::run::exec::{PendingReadback, Watcher};

/// A result that the GPU may still be working on. Several can be under way at once, and be collected in any order.
/// Dropping one gives it up.
#[derive(derive_more::Debug)]
#[debug("Pending {{ .. }}")]
#[must_use]
pub struct Pending<T> {
    pub(crate) result: T,
    readback: Option<PendingReadback>,
}

impl<T> Pending<T> {
    pub(crate) fn ready(result: T) -> Self {
        Self { result, readback: None }
    }

    /// Whether collecting would not have to wait for the GPU. Below OpenGL 3.2, only draws count.
    ///
    /// # Errors
    /// If the device's context cannot be used.
    pub fn is_ready(&self) -> Result<bool> {
        self.readback.as_ref().map_or(Ok(true), PendingReadback::is_ready)
    }
}

impl Pending<Vec<Tensor>> {
    /// Waits for the outputs.
    ///
    /// # Errors
    /// If the driver failed or dropped work, or a value overflowed.
    pub fn collect(mut self) -> Result<Vec<Tensor>> {
        self.readback.map_or(Ok(()), |readback| readback.collect(&mut sinks(&mut self.result)))?;
        Ok(self.result)
    }
}

impl Pending<Picture> {
    /// Waits for the picture.
    ///
    /// # Errors
    /// If the driver failed or dropped work, or the result has values that are not numbers.
    pub fn collect(mut self) -> Result<Picture> {
        self.readback.map_or(Ok(()), |readback| readback.collect(&mut [self.result.samples_mut().into()]))?;
        Ok(self.result)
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
        self.submit_watched(inputs, &mut None)
    }

    pub(crate) fn submit_watched(
        &mut self,
        inputs: &[TensorView],
        watcher: &mut Watcher,
    ) -> Result<Pending<Vec<Tensor>>> {
        let outputs = self.build_for(inputs, watcher)?.outputs.iter();
        let mut result = outputs.map(|output| Tensor::zeros(output.shape.clone())).collect::<Result<Vec<_>>>()?;
        let readback = self.start(&sources(inputs), &mut sinks(&mut result), watcher)?;
        Ok(Pending { result, readback })
    }

    /// [`Session::submit`] for [`Session::run_picture`].
    ///
    /// # Errors
    /// As [`Session::run_picture`], though some come only from collecting.
    pub fn submit_picture(&mut self, picture: &Picture) -> Result<Pending<Picture>> {
        let [_, channels, height, width] = self.build_for_picture(picture)?;
        let mut result = picture.blank_like(width, height, channels)?;
        let readback = self.start(&[picture.samples().into()], &mut [result.samples_mut().into()], &mut None)?;
        Ok(Pending { result, readback })
    }
}
