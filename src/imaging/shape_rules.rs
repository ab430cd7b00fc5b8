//! Works out a network's [`Geometry`] from its graph. Nothing is run.
//!
//! The builder notes each length that it divides: by a stride, a window or a reshape. The *period* is the least growth
//! of the picture for which all those quotients grow by whole numbers. Over a period every length is linear in the
//! picture's, so two graphs that lie one period apart give the rule for all sizes.

use super::geometry::{Geometry, Margins, Sizes};
use super::layout::Layout;
use super::{planes, windows};
use crate::api::model::Model;
use crate::data::error::{Error, ErrorKind, Result, error};
use crate::data::port::Port;
use crate::data::tensor::Tensor;
use crate::graph::{Builder, Value};

/// Small, since attention over all pixels grows with the fourth power. A deeper network asks for more by itself.
const FIRST_SIDE: usize = 32;
/// The longest period, and the most that a network may need of a side.
const LONGEST: usize = 1024;

pub(super) fn geometry(network: &Model) -> Result<Geometry> {
    let declared = declared_shape(network)?;
    let mut failure = None;
    for input in Layout::all(declared.len()) {
        let Some([channels, rows, columns]) = input.read(declared, Some(1)) else { continue };
        if channels.is_none_or(|declared| declared == input.channels) {
            match (Subject { network, input }).geometry(rows, columns) {
                Ok(geometry) if (geometry.input.channels == 4) == (geometry.output.channels == 4) => {
                    return Ok(geometry);
                }
                Ok(_) => failure = failure.or(Some(not_for_pictures("only one of its input and its output has alpha"))),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
    }
    Err(failure
        .unwrap_or_else(|| not_for_pictures("its input is neither 1, 3 or 4 channels, nor an odd number of frames")))
}

/// The least width and height, from `size` on, at which a network of any kind takes a picture as its input number
/// `port`. `size` is the answer too where none is found.
///
/// `known` has the values of other inputs, by index. Of the rest, those that are declared like the picture get its size.
pub fn size_taken(
    network: &Model,
    port: usize,
    known: &[(usize, Tensor)],
    size @ [width, height]: [usize; 2],
) -> [usize; 2] {
    let (ports, known, inner) = (network.inputs().to_vec(), known.to_vec(), network.clone());
    let Some(own) = ports.get(port).cloned() else { return size };
    let declared = own.shape().unwrap_or(&[None; 4]).to_vec();
    let network = &Model::from_recipe(vec![own.clone()], Vec::new(), move |graph, picture| {
        let input = |(index, other): (usize, &Port)| match known.iter().find(|(at, _)| *at == index) {
            Some((_, tensor)) => Ok(Value::from_floats(tensor.shape(), tensor.data().into())),
            None if other.shape() == own.shape() => Ok(picture[0].clone()),
            None => {
                let free = |(axis, length): (usize, &Option<usize>)| length.or(picture[0].shape().get(axis).copied());
                let shape = other.shape().unwrap_or_default().iter().enumerate().map(|axis| free(axis).unwrap_or(1));
                graph.input(1 + index, &Vec::from_iter(shape), false)
            }
        };
        let inputs = ports.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
        inner.apply(graph, &inputs)
    });
    let is_free = |input: &Layout| matches!(input.read(&declared, Some(1)), Some([channels, None, None]) if channels.is_none_or(|it| it == input.channels));
    let Some(subject) = Layout::all(declared.len()).find(is_free).map(|input| Subject { network, input }) else {
        return size;
    };
    let takes = |[width, height]: [usize; 2]| subject.at([height, width]).output.is_ok();
    let Some(Ok((side, step, _))) = (!takes(size)).then(|| subject.period(FIRST_SIDE, None)) else { return size };
    let from = |least| [width, height].map(|needed| Margins { least, step, ..Margins::NONE }.side_for(needed));
    [from((side - 1) % step + 1), from(side)].into_iter().find(|&size| takes(size)).unwrap_or(size)
}

/// A network, and one way in which its input may be laid out.
struct Subject<'a> {
    network: &'a Model,
    input: Layout,
}

/// The network's graph for one size, as far as it could be built.
struct Outline {
    graph: Builder,
    output: Result<Value>,
}

impl Outline {
    /// The layout, rows and columns of the output.
    fn picture(&self) -> Result<(Layout, [usize; 2])> {
        let output = self.output.as_ref().map_err(Clone::clone)?;
        let found = Layout::all(output.rank()).find_map(|layout| {
            let [channels, rows, columns] = layout.read(output.shape(), 1)?;
            let is_picture = channels == layout.channels && channels * rows * columns == output.count();
            // Scores have a batch axis, where a picture with no other axes has its rows.
            (is_picture && (layout.rank > 2 || rows > 1)).then_some((layout, [rows, columns]))
        });
        found.ok_or_else(|| not_for_pictures("its output is not one picture of 1, 3 or 4 channels"))
    }

    /// The least prime that the way to `larger` lacks, for the first quotient that grows by a fraction on it.
    fn missing_factor(&self, larger: &Self, most: usize) -> Option<usize> {
        self.graph.quotients.iter().zip(&larger.graph.quotients).find_map(|(before, after)| {
            let is_whole = |times: usize| ((after - before) * times as f64 + 1e-4).rem_euclid(1.0) < 2e-4;
            let denominator = (1..=LONGEST).find(|&times| is_whole(times))?;
            (2..=most).find(|&factor| denominator.is_multiple_of(factor))
        })
    }
}

impl Subject<'_> {
    fn at(&self, [rows, columns]: [usize; 2]) -> Outline {
        let mut graph = Builder::default();
        let input = graph.input(0, &[1, self.input.channels, rows, columns], false);
        let input = input.and_then(|input| self.input.arrange(&mut graph, &input));
        let output = input.and_then(|input| planes::outline(&mut graph, self.network, &input));
        Outline { graph, output }
    }

    fn geometry(&self, rows: Option<usize>, columns: Option<usize>) -> Result<Geometry> {
        let declared = rows.zip(columns).map(<[usize; 2]>::from);
        let free = self.any_size(rows.or(columns).unwrap_or(FIRST_SIDE), declared);
        let is_built_in = !matches!(free, Ok(Geometry { sizes: Sizes::Any { built_for: None, .. }, .. }));
        let Some(size) = declared.filter(|_| is_built_in) else { return free };
        let mut outline = self.at(size);
        let (output, sides) = outline.picture()?;
        let fixed = self.fixed_size(size, output, sides);
        if (self.input.channels, output.channels) == (3, 1) && sides.iter().all(|&side| side > 1) {
            // What makes a mask has learnt how large things are in the whole picture.
            let planar = output.planar(&mut outline.graph, &outline.output?)?;
            let sight = windows::sight_of(outline.graph, planar)?;
            if fixed.is_err() || !(0..2).all(|axis| windows::can_overlap(sight[axis], size[axis])) {
                return Ok(Geometry {
                    input: self.input,
                    output,
                    scale: 1,
                    lost: [0; 2],
                    sizes: Sizes::Stretched(size),
                });
            }
        }
        free.or(fixed)
    }

    /// A side that the network takes, its period, and the graphs for that side and the next.
    fn period(&self, mut side: usize, declared: Option<[usize; 2]>) -> Result<(usize, usize, [Outline; 2])> {
        let (mut period, mut first_failure) = (1, None);
        let is_right = declared == Some([side; 2]);
        loop {
            let [smaller, larger] = [side, side + period].map(|side| self.at([side; 2]));
            if let Some(factor) = smaller.missing_factor(&larger, LONGEST / period) {
                period *= factor;
                side = if is_right { side } else { side.next_multiple_of(period) };
                continue;
            }
            let Some(failure) = smaller.output.as_ref().and(larger.output.as_ref()).err() else {
                return Ok((side, period, [smaller, larger]));
            };
            let failure = first_failure.get_or_insert_with(|| {
                failure
                    .clone()
                    .within(format_args!("no size of picture suits the network. In a trial at about {side}x{side}"))
            });
            if is_right || side >= LONGEST || failure.kind() != ErrorKind::Invalid {
                return Err(failure.clone());
            }
            // Unpadded layers between strides shift the sides that work, as in U-Net's 572. If none does, it is too small.
            let shifted = (side + 1..side + period).find(|&side| self.at([side; 2]).output.is_ok());
            side = shifted.filter(|_| smaller.output.is_err()).unwrap_or(side + side.next_multiple_of(period));
        }
    }

    fn any_size(&self, side: usize, declared: Option<[usize; 2]>) -> Result<Geometry> {
        let (side, period, [smaller, larger]) = self.period(side, declared)?;
        let ((output, sides), (_, grown)) = (smaller.picture()?, larger.picture()?);
        let [down, across] = [0, 1].map(|axis| (grown[axis] as f64 - sides[axis] as f64) / period as f64);
        if down != across || down < 1.0 || down.fract() != 0.0 {
            return Err(not_for_pictures(&match sides == grown {
                true => format!("its result is {}x{} whatever the picture's size", sides[1], sides[0]),
                false => {
                    format!("its result is {across} times as wide and {down} times as high, which is no whole scale")
                }
            }));
        }
        let (scale, lost) = (down as usize, sides.map(|length| down as isize * side as isize - length as isize));
        // A side that the network rounds up or down is no good: the picture would be shifted or cut.
        let takes = |side: usize| {
            let wanted = lost.map(|lost| (scale * side).saturating_add_signed(-lost));
            self.at([side; 2]).picture().is_ok_and(|(_, sides)| sides == wanted)
        };
        // One that pads or resizes by itself takes sides between the periods too.
        let step = (1..period).find(|&step| period.is_multiple_of(step) && takes(side + step)).unwrap_or(period);
        let smaller_sides = Vec::from_iter((1..side).filter(|smaller| (side - smaller).is_multiple_of(step)));
        let least = *smaller_sides.get(smaller_sides.partition_point(|&side| !takes(side))).unwrap_or(&side);
        let built_for = declared.filter(|_| larger.graph.refitted);
        Ok(Geometry { input: self.input, output, scale, lost, sizes: Sizes::Any { least, step, built_for } })
    }

    fn fixed_size(&self, size: [usize; 2], output: Layout, sides: [usize; 2]) -> Result<Geometry> {
        // One size cannot tell a scale from a border. Networks lose a border far more often than they gain one.
        let [scale, across] = [0, 1].map(|axis| sides[axis].saturating_sub(size[axis] / 8).div_ceil(size[axis]));
        if scale != across || 2 * sides[0] <= size[0] {
            let ([rows, columns], [new_rows, new_columns]) = (size, sides);
            return Err(not_for_pictures(&format!(
                "it turns its declared {columns}x{rows} into {new_columns}x{new_rows}"
            )));
        }
        let lost = [0, 1].map(|axis| (scale * size[axis]) as isize - sides[axis] as isize);
        Ok(Geometry { input: self.input, output, scale, lost, sizes: Sizes::Fixed(size) })
    }
}

fn declared_shape(network: &Model) -> Result<&[Option<usize>]> {
    let ([input], [_]) = (network.inputs(), network.outputs()) else {
        let (inputs, outputs) = (network.inputs().len(), network.outputs().len());
        return Err(not_for_pictures(&format!("it has {inputs} input(s) and {outputs} output(s)")));
    };
    let shape = input.shape().unwrap_or(&[None; 4]);
    if (3..=4).contains(&shape.len()) {
        return Ok(shape);
    }
    Err(not_for_pictures(&format!("its input {input} has neither three nor four axes")))
}

fn not_for_pictures(reason: &str) -> Error {
    error!(Invalid with Tensors, "this is not a picture-to-picture network: {reason}")
}
