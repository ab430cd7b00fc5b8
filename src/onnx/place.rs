//! Works out, from the file alone, which values the CPU computes and which the shaders.

use super::Declared;
use super::operation::{Body, Operation, Place};
use super::ops::{Kind, Role};
use crate::data::tensor::ElementType;

/// What a value leads to.
#[derive(Clone, Copy, Default)]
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
pub fn mark_parameters(body: &Body, inputs: &mut [Declared], values: usize) {
    let (mut uses, mut operations) = (vec![Uses::default(); values], Vec::new());
    body.outputs.iter().for_each(|&id| uses[id].shaders = true);
    body.visit(&mut |operation| operations.push(operation));
    for operation in operations.into_iter().rev() {
        for (&inner, &outer) in
            operation.branches().iter().flat_map(|branch| branch.outputs.iter().zip(&operation.outputs))
        {
            let outer = uses[outer];
            uses[inner].add(outer);
        }
        let mut after = Uses::default();
        operation.outputs.iter().for_each(|&id| after.add(uses[id]));
        for (role, id) in operation.reads() {
            uses[id].add(match (role, operation.operator.kind) {
                (Role::Unread, _) => Uses::default(),
                (_, Kind::Sizing) => Uses { cpu: false, shaders: true, product: false },
                (Role::Known, _) => Uses { cpu: true, ..Uses::default() },
                (Role::Index, _) => Uses { cpu: true, shaders: true, ..after },
                (Role::Data, Kind::Product) => Uses { product: true, ..after },
                (Role::Data, Kind::Plain) => after,
            });
        }
    }
    for (input, uses) in inputs.iter_mut().zip(uses) {
        let is_integer = input.element.is_some_and(ElementType::is_integer);
        input.parameter = uses.cpu && !uses.product && (is_integer || !uses.shaders);
    }
}

pub fn of_values(body: &Body, inputs: &[Declared], values: usize) -> Vec<Place> {
    let mut places = vec![Place::Fixed; values];
    inputs.iter().zip(&mut places).filter(|(input, _)| !input.parameter).for_each(|(_, place)| *place = Place::Shaders);
    body.visit(&mut |operation| {
        let place = of_operation(operation, &places);
        for (index, &id) in operation.outputs.iter().enumerate() {
            let branches = operation.branches().iter().filter_map(|branch| Some(places[*branch.outputs.get(index)?]));
            places[id] = branches.fold(place, Place::max);
        }
    });
    places
}

fn of_operation(operation: &Operation, places: &[Place]) -> Place {
    let through = |(role, id): (Role, usize)| match (role, places[id]) {
        (Role::Unread, _) | (_, Place::Fixed) => Place::Fixed,
        _ if operation.operator.kind == Kind::Product => Place::Shaders,
        (Role::Known, _) => Place::Cpu,
        (Role::Data | Role::Index, place) => place,
    };
    operation.reads().map(through).max().unwrap_or(Place::Fixed)
}

/// Whether the CPU computes the operation from the picture, or reads back some of its inputs.
pub fn uses_cpu(operation: &Operation, places: &[Place]) -> bool {
    let reads_back = operation.reads().any(|(role, id)| role == Role::Known && places[id] == Place::Shaders);
    operation.operator.kind != Kind::Product && (reads_back || of_operation(operation, places) == Place::Cpu)
}
