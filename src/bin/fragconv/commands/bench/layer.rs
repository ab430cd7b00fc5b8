//! Convolution layers as numbers, and sweeps over one of those numbers, as they are typed on the command line.

use std::fmt::{self, Display};
use std::str::FromStr;

use clap::ValueEnum;

use crate::pages::bench::results::Axis;
use crate::support::values::{positive, size};

/// A convolution that pads so as to keep its picture's size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layer {
    pub kernel: usize,
    pub inputs: usize,
    pub outputs: usize,
    /// Its width and height.
    pub size: [usize; 2],
    pub stride: usize,
    pub dilation: usize,
    /// `None` for one group for each input channel.
    pub groups: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sweep {
    pub axis: Axis,
    /// In rising order.
    pub values: Vec<usize>,
}

impl Layer {
    /// Small enough that the slow engines get through a sweep around it.
    pub const DEFAULT: Self = Self::new(3, 16, 16, 128);

    pub const fn new(kernel: usize, inputs: usize, outputs: usize, side: usize) -> Self {
        Self { kernel, inputs, outputs, size: [side; 2], stride: 1, dilation: 1, groups: Some(1) }
    }

    pub const fn depthwise(self) -> Self {
        Self { groups: None, ..self }
    }

    pub fn group_count(&self) -> usize {
        self.groups.unwrap_or(self.inputs)
    }

    /// This layer at one point of a sweep.
    pub fn with(self, axis: Axis, value: usize) -> Result<Self, String> {
        match axis {
            Axis::Size => Self { size: [value; 2], ..self },
            Axis::Channels => Self { inputs: value, outputs: value, ..self },
            Axis::Kernel => Self { kernel: value, ..self },
        }
        .checked()
    }

    fn checked(self) -> Result<Self, String> {
        let (Self { inputs, outputs, .. }, groups) = (self, self.group_count());
        match inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups) {
            true => Ok(self),
            false => Err(format!("{inputs} input and {outputs} output channels do not divide into {groups} groups")),
        }
    }

    /// As in `3x3 depthwise, 128 to 128`.
    pub fn describe(&self) -> String {
        let kind = match self.groups {
            None => " depthwise".to_owned(),
            Some(1) => String::new(),
            Some(groups) => format!(" in {groups} groups"),
        };
        let step = |name, step| if step == 1 { String::new() } else { format!(", {name} {step}") };
        let (stride, dilation) = (step("stride", self.stride), step("dilation", self.dilation));
        format!("{0}x{0}{kind}{stride}{dilation}, {1} to {2} channels", self.kernel, self.inputs, self.outputs)
    }
}

impl FromStr for Layer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut layer, mut outputs, mut seen) = (Self::DEFAULT, None, Vec::new());
        for setting in text.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let (key, value) =
                setting.split_once('=').map_or((setting, None), |(key, value)| (key.trim(), Some(value)));
            let number = |value| positive::<{ u32::MAX }>(value).map_err(|cause| format!("{key}: {cause}"));
            match (key, value) {
                ("kernel", Some(value)) => layer.kernel = number(value)?,
                ("in", Some(value)) => layer.inputs = number(value)?,
                ("out", Some(value)) => outputs = Some(number(value)?),
                ("size", Some(value)) => {
                    layer.size = size::<{ u32::MAX }>(value).map_err(|cause| format!("size: {cause}"))?
                }
                ("stride", Some(value)) => layer.stride = number(value)?,
                ("dilation", Some(value)) => layer.dilation = number(value)?,
                ("groups", Some(value)) => layer.groups = Some(number(value)?),
                ("depthwise", None) => layer.groups = None,
                _ => {
                    return Err(format!(
                        "{setting:?} is none of kernel=N, in=N, out=N, size=N, size=WxH, stride=N, dilation=N, \
                         groups=N and depthwise"
                    ));
                }
            }
            let key = if key == "depthwise" { "groups" } else { key };
            if seen.contains(&key) {
                return Err(format!("{key} is set twice"));
            }
            seen.push(key);
        }
        Self { outputs: outputs.unwrap_or(layer.inputs), ..layer }.checked()
    }
}

impl Display for Layer {
    /// As `--layer` reads it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, inputs, outputs, size: [width, height], .. } = self;
        write!(f, "kernel={kernel},in={inputs},out={outputs},size={width}x{height}")?;
        let rare = [("stride", self.stride), ("dilation", self.dilation), ("groups", self.groups.unwrap_or(1))];
        rare.iter().filter(|(_, value)| *value != 1).try_for_each(|(key, value)| write!(f, ",{key}={value}"))?;
        f.write_str(if self.groups.is_none() { ",depthwise" } else { "" })
    }
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, values) = text.split_once('=').map_or((text, None), |(name, values)| (name, Some(values)));
        let axis = Axis::from_str(name.trim(), true)
            .map_err(|_| format!("a sweep is over size, channels or kernel, not {name:?}"))?;
        let mut values = match values {
            Some(values) => values.split(',').map(positive::<{ u32::MAX }>).collect::<Result<_, _>>()?,
            None => axis.default_values(),
        };
        values.sort_unstable();
        values.dedup();
        if values.len() < 2 {
            return Err(format!("a sweep needs two or more values, as in {}=1,3,9", axis.name()));
        }
        Ok(Self { axis, values })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_reads_back_from_its_name() {
        for text in
            ["kernel=5,in=8,out=4,size=30x20,stride=2,dilation=3,groups=2", "kernel=3,in=6,out=12,size=9x9,depthwise"]
        {
            assert_eq!(text.parse::<Layer>().unwrap().to_string(), text);
        }
        assert_eq!(" in = 64, size=32 ,".parse(), Ok(Layer::new(3, 64, 64, 32)));
    }

    #[test]
    fn a_sweep_is_sorted_and_has_defaults() {
        assert_eq!("size=64, 8,64".parse(), Ok(Sweep { axis: Axis::Size, values: vec![8, 64] }));
        assert_eq!("kernel".parse::<Sweep>().unwrap().values, [1, 3, 5, 7, 9, 11]);
    }
}
