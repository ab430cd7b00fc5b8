//! Chooses the size at which the model sees each picture, and fills the inputs that `--set` names.

use anyhow::Result;
use fragconv::imaging::size_taken;
use fragconv::{Model, Picture, Port, Tensor};

use crate::jobs::fit::{FitArgs, Placement};
use crate::support::errors::usage;

pub struct Placing<'a> {
    model: &'a Model,
    args: FitArgs,
    /// By the index of their input.
    pub settings: Vec<(usize, &'a [f32])>,
    /// The last for each input, since finding one may take several builds of the model.
    last: Vec<Option<Placement>>,
}

impl<'a> Placing<'a> {
    pub fn new(model: &'a Model, args: FitArgs, settings: Vec<(usize, &'a [f32])>) -> Self {
        Self { model, args, settings, last: vec![None; model.inputs().len()] }
    }

    /// For the input with this index, which `declared` a width and a height. It tells the user of each new one.
    pub fn place(
        &mut self,
        index: usize,
        name: &str,
        picture: &Picture,
        declared: [Option<usize>; 2],
    ) -> Result<Placement> {
        let picture = [picture.width(), picture.height()];
        if let Some(last) = self.last[index].filter(|last| last.picture == picture) {
            return Ok(last);
        }
        let fit = self.args.fit.unwrap_or_default();
        // With one side given, a picture that is not to be stretched takes the other from its proportions.
        let free = |axis: usize| match declared[1 - axis]
            .filter(|_| self.args.fit.is_some_and(|fit| fit != Default::default()))
        {
            Some(other) => (picture[axis] * other).div_ceil(picture[1 - axis]),
            None => picture[axis],
        };
        let frame = self.args.size.unwrap_or([0, 1].map(|axis| declared[axis].unwrap_or_else(|| free(axis))));
        let ports = self.model.inputs();
        let numbers = self.settings.iter().filter(|&&(at, _)| ports[at].shape().is_none_or(|shape| shape.len() < 3));
        let known =
            numbers.map(|&(at, values)| Ok((at, filled(&ports[at], values, &[])?))).collect::<Result<Vec<_>>>()?;
        let placement =
            Placement { input: size_taken(self.model, index, &known, frame), ..Placement::new(picture, frame, fit) };
        if !placement.changes_nothing() {
            log::info!("{name}: {placement}");
        }
        Ok(*self.last[index].insert(placement))
    }
}

/// A list fills `port` as it is, and one number all of it. A map's free axes are those of the picture's tensor, `like`.
pub fn filled(port: &Port, values: &[f32], like: &[usize]) -> Result<Tensor> {
    let declared = port.shape().map_or_else(|| Vec::from_iter((values.len() > 1).then_some(None)), <[_]>::to_vec);
    let free = |axis: usize| if declared.len() == like.len() && axis > 1 && values.len() == 1 { like[axis] } else { 1 };
    let mut shape: Vec<_> = declared.iter().enumerate().map(|(axis, length)| length.unwrap_or(free(axis))).collect();
    if let (Some(axis), 2..) = (declared.iter().rposition(Option::is_none), values.len()) {
        shape[axis] = values.len() / shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
    }
    let mut tensor = Tensor::zeros(shape)?;
    if ![1, tensor.data().len()].contains(&values.len()) {
        return Err(usage(format!("--set gives {} numbers for the input {port}", values.len())));
    }
    tensor.data_mut().iter_mut().zip(values.iter().cycle()).for_each(|(slot, value)| *slot = *value);
    Ok(tensor)
}
