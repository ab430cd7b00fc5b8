//! Runs a small picture through the oracle twice, to see what storing 16-bit floats does to a network.

use half::f16;

use super::outline::graph_for;
use crate::data::error::Result;
use crate::data::memory::Source;
use crate::data::op::{Op, positions};
use crate::imaging::Bare;
use crate::run::cpu;

const SIDE: usize = 16;

/// In levels of 255, and infinite after an overflow.
pub fn drift(network: &Bare) -> Result<f32> {
    let graph = graph_for(network, network.margins.border.map(|border| SIDE + 2 * border))?;
    // Ramps, across which black and white bars give the largest values that a video can.
    let shade = |[_, channel, y, x]: [usize; 4]| match (y + x / 3) % 12 {
        0 | 1 => 0.0,
        2 | 3 => 1.0,
        _ => ((3 * x + 2 * y + 29 * channel) % 85) as f32 / 85.0,
    };
    let picture: Vec<_> = positions(graph.nodes[0].dims).map(shade).collect();
    let result = |store: fn(f32) -> f32| {
        let (mut last, mut is_finite) = (Vec::new(), true);
        cpu::evaluate(&graph, &[Source::F32(&picture)], |index, values| {
            if !matches!(graph.nodes[index].op, Op::Constant(_)) {
                values.iter_mut().for_each(|value| *value = store(*value));
            }
            is_finite &= values.iter().all(|value| value.is_finite());
            last = values.iter().map(|value| 255.0 * value.clamp(0.0, 1.0)).collect();
            Ok(())
        })
        .map(|()| is_finite.then_some(last))
    };
    let both = result(|value| value)?.zip(result(|value| f16::from_f32(value).into())?);
    let worst = |(exact, rounded): (Vec<f32>, Vec<f32>)| {
        exact.iter().zip(rounded).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    Ok(both.map_or(f32::INFINITY, worst))
}
