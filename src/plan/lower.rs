//! Walks a graph, and hands each node to its engine.

use super::glsl::Shaders;
use super::planner::{Held, Planner, Settings};
use super::tuned::{Choices, WeightStore};
use super::{Action, Binding, Layer, Piece, Plan, barriers, storage};
use crate::data::caps::Caps;
use crate::data::error::Result;
use crate::data::memory::Region;
use crate::data::op::Op;
use crate::data::options::Engine;
use crate::data::texture::Format;
use crate::graph::Graph;

/// What does not depend on sizes, and so is kept from one plan to the next.
pub struct Memo {
    pub shaders: Shaders,
    pub weights: WeightStore,
}

impl Memo {
    pub fn new(caps: &Caps) -> Self {
        Self { shaders: Shaders::new(caps), weights: WeightStore::default() }
    }
}

pub fn lower(graph: &Graph, settings: &Settings, choices: &Choices, memo: &mut Memo) -> Result<Plan> {
    let mut planner = Planner::new(graph, settings, &mut memo.shaders);
    let formats = storage::formats(graph, settings)?;
    for ((index, node), released) in graph.nodes.iter().enumerate().zip(graph.releases()) {
        let planned = planner.node(index, formats[index], choices, &mut memo.weights);
        planned.map_err(|error| error.within(format_args!("layer {:?}", node.name)))?;
        for node in released {
            let Held { packed, channels } = std::mem::take(&mut planner.held[node]);
            channels.into_iter().for_each(|texture| planner.release(texture));
            if let Some((Binding::Texture(texture), _)) = packed {
                planner.release(texture);
            }
        }
    }
    Ok(Plan { steps: barriers::insert(planner.plan.steps), ..planner.plan })
}

impl Planner<'_> {
    fn node(&mut self, index: usize, format: Format, choices: &Choices, weights: &mut WeightStore) -> Result<()> {
        let node = &self.graph.nodes[index];
        let (name, operator, multiply_adds) = (node.name.clone(), node.op.name(), node.multiply_adds());
        self.plan.layers.push(Layer {
            name,
            operator,
            dims: node.dims,
            multiply_adds,
            variant: None,
            result: Vec::new(),
        });
        let result = match &node.op {
            Op::Constant(values) => {
                let layout = self.layout(node.dims, [1, 1], true)?;
                self.held[index].packed = Some((Binding::Constant(values.clone(), layout), layout));
                return Ok(());
            }
            &Op::Input { index: input, strides } => {
                let pieces = match self.classic_input(index) {
                    Some(pieces) => pieces,
                    None => vec![self.packed_result(self.layout(node.dims, [1, 1], false)?, format)],
                };
                let region = Region { strides, origin: node.origin, dims: node.dims };
                pieces.iter().for_each(|piece| self.push(Action::Upload { input, region, to: piece.clone() }));
                pieces
            }
            Op::Conv(conv) if self.settings.engine == Engine::Classic => self.classic(node, conv)?,
            Op::Conv(conv) => {
                let variant = choices.of(node, conv);
                vec![self.tuned(node, conv, variant, weights.packed(conv, variant, &self.settings.caps), format)?]
            }
            Op::Map | Op::Remap(_) | Op::Resample(_) | Op::Concat { .. } | Op::MatMul | Op::Fetch { .. } => {
                vec![self.operator(node, format)?]
            }
        };
        for piece in &result {
            match *piece {
                Piece::Packed { texture, layout } => {
                    self.held[index].packed = Some((Binding::Texture(texture), layout));
                    self.download(piece);
                }
                Piece::Channel { texture, .. } => self.held[index].channels.push(texture),
            }
        }
        self.plan.layers[index].result = result;
        for output in &self.graph.outputs {
            if let Some((edge, rule)) = output.edge.filter(|edge| edge.node == index).zip(output.rule) {
                self.check_bounds(&edge, rule)?;
            }
        }
        Ok(())
    }
}
