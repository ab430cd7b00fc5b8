//! One group of a node's result, as a sum of terms. Each reads one texture, so a long sum can be cut anywhere.

use std::collections::BTreeMap;
use std::ops::Range;

use super::moves::Moves;
use crate::data::op::{Conv, Remap};
use crate::plan::glsl::literal;

const LANES: &str = "xyzw";

/// The name of a texture that a pass saves.
pub type Texture = String;

#[derive(Default)]
pub struct Sum {
    /// Statements that every pass needs before its terms.
    pub opening: Vec<String>,
    /// Each has its texture, and statements that add to `result`.
    pub terms: Vec<(Texture, Vec<String>)>,
    /// If there are any, each is the condition for one statement of every term.
    pub guards: Vec<String>,
    /// Statements that follow the last term.
    pub closing: Vec<String>,
}

impl Sum {
    /// The statements of some terms.
    pub fn statements(&self, terms: Range<usize>) -> Vec<String> {
        let terms = self.terms[terms].iter().map(|(_, lines)| lines);
        if self.guards.is_empty() {
            return terms.flatten().cloned().collect();
        }
        let guarded = |(index, guard): (usize, &String)| {
            let lines = terms.clone().map(move |lines| format!("    {}", lines[index]));
            [format!("if ({guard}) {{")].into_iter().chain(lines).chain(["}".into()])
        };
        self.guards.iter().enumerate().flat_map(guarded).collect()
    }
}

pub fn vector(values: impl IntoIterator<Item = f32>) -> String {
    let values: Vec<_> = values.into_iter().chain([0.0; 4]).take(4).map(literal).collect();
    format!("vec4({})", values.join(", "))
}

pub fn of_conv(conv: &Conv, channels: Range<usize>, source: &[Texture]) -> Sum {
    let read = conv.inputs_of(channels.start).start..conv.inputs_of(channels.end - 1).end;
    let place = |tap: usize| {
        format!(
            "from + ivec2({}, {})",
            conv.source(1, 0, tap % conv.kernel[1]),
            conv.source(0, 0, tap / conv.kernel[1])
        )
    };
    // A branch for each tap leaves out the padding. Even one that is always taken keeps old compilers from starting
    // all fetches at once, for which they lack the registers.
    let guard =
        |tap| if conv.repeats_edge { format!("source.x + {tap} > 0") } else { format!("INSIDE({})", place(tap)) };
    let fetch = if conv.repeats_edge { "AT" } else { "FETCH" };
    let term = |group: usize| {
        let inputs = read.start.max(4 * group)..read.end.min(4 * group + 4);
        let tap = |tap: usize| {
            let weight = |output, input| conv.kernel_between(output, input).map_or(0.0, |kernel| kernel[tap]);
            let texel = format!("{fetch}({}_raw, {})", source[group], place(tap));
            let lanes = &LANES[inputs.start % 4..][..inputs.len()];
            let columns = inputs.clone().map(|input| vector(channels.clone().map(|output| weight(output, input))));
            let columns = columns.collect::<Vec<_>>().join(", ");
            match inputs.len() {
                _ if conv.is_depthwise() => {
                    format!("result += {} * {texel};", vector(channels.clone().map(|it| weight(it, it))))
                }
                1 => format!("result += {columns} * {texel}.{lanes};"),
                count => format!("result += mat{count}x4({columns}) * {texel}.{lanes};"),
            }
        };
        (source[group].clone(), (0..conv.taps()).map(tap).collect())
    };
    Sum {
        opening: vec![format!("from *= ivec2({}, {});", conv.stride[1], conv.stride[0])],
        terms: (read.start / 4..read.end.div_ceil(4)).map(term).collect(),
        guards: (0..conv.taps()).map(guard).collect(),
        closing: vec![format!("result += {};", vector(conv.bias[channels.clone()].iter().copied()))],
    }
}

pub fn of_remap(remap: &Remap, [down, across]: &[Moves; 2], channels: Range<usize>, source: &[Texture]) -> Sum {
    let mut sum = Sum { opening: [down.glsl("y"), across.glsl("x")].concat(), ..Sum::default() };
    let mut terms: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (channel, lane) in channels.zip(LANES.chars()) {
        let Some([_, first, y, x]) = remap.shares[1][channel] else {
            sum.closing.push(format!("result.{lane} = {};", literal(remap.fill)));
            continue;
        };
        for (row, row_share) in down.channels.iter().enumerate() {
            for (column, column_share) in across.channels.iter().enumerate() {
                let from = first as usize + row_share + column_share;
                let value = format!("AT({}_raw, from + ivec2({x}, {y})).{}", source[from / 4], &LANES[from % 4..][..1]);
                let line = format!("result.{lane} += float(phase == ivec2({column}, {row})) * {value};");
                terms.entry(from / 4).or_default().push(line);
            }
        }
    }
    sum.terms = terms.into_iter().map(|(group, lines)| (source[group].clone(), lines)).collect();
    let fills = down.fills() || across.fills();
    sum.closing.extend(fills.then(|| format!("if (!inside) result = vec4({});", literal(remap.fill))));
    sum
}

/// Each source comes with its number of channels.
pub fn of_joined_channels(channels: Range<usize>, sources: &[(&[Texture], usize)]) -> Sum {
    let all = sources.iter().flat_map(|&(textures, count)| (0..count).map(move |at| (&textures[at / 4], at % 4)));
    let term = |((texture, from), lane): ((&Texture, usize), char)| {
        (texture.clone(), vec![format!("result.{lane} += AT({texture}_raw, at).{};", &LANES[from..][..1])])
    };
    Sum {
        terms: all.skip(channels.start).take(channels.len()).zip(LANES.chars()).map(term).collect(),
        ..Sum::default()
    }
}
