//! What a model for video hands from one run to the next.

use super::Session;
use crate::data::error::Result;
use crate::data::op::dims_of;
use crate::data::tensor::Tensor;

impl Session {
    /// Reads back what a [`FrameModel`](crate::imaging::FrameModel) remembers of the runs so far. Other models have
    /// nothing.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn state(&self) -> Result<Vec<Tensor>> {
        let tensor = |(slot, shape): (usize, &Vec<usize>)| match self.state.form.is_on_gpu {
            true => Tensor::new(&**shape, self.runner.read_state(slot, dims_of(shape))?),
            false => Tensor::new(&**shape, self.state.values[slot].clone()),
        };
        self.state.form.shapes.iter().enumerate().map(tensor).collect()
    }

    /// Goes on from what [`Session::state`] gave for this model. With no tensors, the next run is a first one.
    pub fn set_state(&mut self, state: Vec<Tensor>) {
        self.state.form.shapes = state.iter().map(|tensor| tensor.shape().into()).collect();
        (self.state.values, self.state.form.is_on_gpu) = (state.into_iter().map(Tensor::into_data).collect(), false);
    }
}
