//! Works out, from the file alone, which values the CPU computes and which the shaders.

use super::operation::{Body, Operation, Place, Repeat};
use super::ops::{Kind, Role};
use crate::data::port::Port;
use crate::data::tensor::ElementType;

/// What a value leads to.
#[derive(Clone, Copy, Default, PartialEq)]
struct Uses {
    /// Something that the CPU must know, or would like to.
    cpu: bool,
    /// Something that is computed on.
    shaders: bool,
    /// A convolution or a matrix product.
    product: bool,
}

impl Uses {
    fn add(&mut self, other: Self) {
        *self = Self {
            cpu: self.cpu | other.cpu,
            shaders: self.shaders | other.shaders,
            product: self.product | other.product,
        };
    }
}

/// An input is a parameter if the CPU needs its values to build the graph. One that is also computed on is a picture
/// all the same, and is read back where it is needed.
pub fn mark_parameters(body: &Body, inputs: &mut [Port], values: usize) {
    let (mut uses, mut operations) = (vec![Uses::default(); values], Vec::new());
    body.outputs.iter().for_each(|&id| uses[id].shaders = true);
    body.visit(&mut |operation| operations.push(operation));
    settle(&mut uses, |uses| operations.iter().rev().for_each(|operation| hand_back(operation, uses)));
    for (input, uses) in inputs.iter_mut().zip(uses) {
        let is_integer = input.element.is_some_and(ElementType::is_integer);
        input.parameter = uses.cpu && !uses.product && (is_integer || !uses.shaders);
    }
}

/// A loop takes values back to an earlier operation, so one pass over them may not be enough.
fn settle<T: Clone + PartialEq>(facts: &mut Vec<T>, pass: impl Fn(&mut [T])) {
    let mut before = Vec::new();
    while before != *facts {
        before.clone_from(facts);
        pass(facts);
    }
}

fn hand_back(operation: &Operation, uses: &mut [Uses]) {
    for [from, to] in operation.links() {
        let later = uses[to];
        uses[from].add(later);
    }
    let mut after = Uses::default();
    operation.outputs.iter().for_each(|&id| after.add(uses[id]));
    for (role, id) in operation.reads() {
        uses[id].add(match (role, operation.operator.kind) {
            (Role::Unread, _) => Uses::default(),
            (_, Kind::Sizing) => Uses { cpu: false, shaders: true, product: false },
            (Role::Known, _) => Uses { cpu: true, ..Uses::default() },
            (Role::Index, _) => Uses { cpu: true, shaders: true, ..after },
            (Role::Data | Role::Sequence, Kind::Product) => Uses { product: true, ..after },
            (Role::Data | Role::Sequence, Kind::Plain) => after,
        });
    }
}

pub fn of_values(body: &Body, inputs: &[Port], values: usize) -> Vec<Place> {
    let mut places = vec![Place::Fixed; values];
    inputs.iter().zip(&mut places).filter(|(input, _)| !input.parameter).for_each(|(_, place)| *place = Place::Shaders);
    settle(&mut places, |places| {
        body.visit(&mut |operation| {
            let place = of_operation(operation, places);
            operation.outputs.iter().for_each(|&id| places[id] = places[id].max(place));
            operation.links().into_iter().for_each(|[from, to]| places[to] = places[to].max(places[from]));
        });
    });
    places
}

/// What an operation reads, with the condition that a loop reads at each turn.
fn reads(operation: &Operation) -> impl Iterator<Item = (Role, usize)> {
    operation.reads().chain(operation.repeat().and_then(Repeat::condition).map(|id| (Role::Known, id)))
}

fn of_operation(operation: &Operation, places: &[Place]) -> Place {
    let through = |(role, id): (Role, usize)| match (role, places[id]) {
        (Role::Unread, _) | (_, Place::Fixed) => Place::Fixed,
        _ if operation.operator.kind == Kind::Product => Place::Shaders,
        (Role::Known, _) => Place::Cpu,
        (Role::Data | Role::Sequence | Role::Index, place) => place,
    };
    reads(operation).map(through).max().unwrap_or(Place::Fixed)
}

/// Whether the CPU computes the operation from the picture, or reads back some of its inputs.
pub fn uses_cpu(operation: &Operation, places: &[Place]) -> bool {
    let reads_back = reads(operation).any(|(role, id)| role == Role::Known && places[id] == Place::Shaders);
    reads_back || of_operation(operation, places) == Place::Cpu
}
