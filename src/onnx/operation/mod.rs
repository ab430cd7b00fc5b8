//! Nodes that were checked at loading, and how they are added to a graph.

mod repeat;

pub use self::repeat::Repeat;
use super::label;
use super::ops::{Inputs, Kind, Lower, Operator, Role, within_type};
use super::refit::Refit;
use crate::data::error::{Result, ensure, error};
use crate::data::tensor::ElementType;
use crate::graph::{Builder, Value};

/// A value's number. Names are local to a subgraph or a function, but numbers are not.
pub type Id = usize;

pub struct Operation {
    pub name: String,
    /// Its place among all operations, those of subgraphs included.
    pub number: usize,
    pub operator: &'static Operator,
    pub inputs: Vec<Option<Id>>,
    pub outputs: Vec<Id>,
    pub action: Action,
}

pub enum Action {
    Lower(Lower),
    /// The first if the operation's input is true, and else the second.
    Branch(Box<[Body; 2]>),
    Repeat(Box<Repeat>),
}

/// A graph, in which each call of a function was replaced by that function's operations.
#[derive(Default)]
pub struct Body {
    pub inputs: Vec<Id>,
    pub operations: Vec<Operation>,
    pub outputs: Vec<Id>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// It does not depend on the values of the picture.
    Fixed,
    /// It does, but only through values that the CPU has read back.
    Cpu,
    Shaders,
}

pub struct Values<'a> {
    pub all: Vec<Option<Value>>,
    pub read_back: Vec<Option<Value>>,
    pub last_reads: &'a [usize],
    pub places: &'a [Place],
    /// If the inputs are not of the declared size.
    pub refit: Option<Refit>,
}

impl Values<'_> {
    pub fn get(&self, id: Id) -> Result<&Value> {
        self.all[id].as_ref().ok_or_else(|| error!(Invalid, "nothing computes one of its values"))
    }

    pub fn forget(&mut self, id: Id) {
        (self.all[id], self.read_back[id]) = (None, None);
    }

    /// A value as a constant. Building stops at `operation` if it has to be read back.
    pub fn known(&self, builder: &mut Builder, id: Id, operation: &Operation) -> Result<&Value> {
        let value = self.read_back[id].as_ref().map_or_else(|| self.get(id), Ok)?;
        self.stop_for(builder, Vec::from_iter(value.node().map(|_| (id, value.clone()))), operation).map(|()| value)
    }

    fn stop_for(&self, builder: &mut Builder, wanted: Vec<(Id, Value)>, operation: &Operation) -> Result<()> {
        let later = self.all.iter().zip(self.last_reads).filter(|&(_, &last)| last >= operation.number);
        if wanted.is_empty() { Ok(()) } else { builder.stop_for(wanted, later.filter_map(|(value, _)| value.as_ref())) }
    }
}

impl Body {
    /// Calls `visit` with each operation, and with one that has subgraphs after the operations of those.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Operation)) {
        for operation in &self.operations {
            operation.bodies().iter().for_each(|body| body.visit(visit));
            visit(operation);
        }
    }

    pub fn apply(&self, builder: &mut Builder, values: &mut Values) -> Result<Vec<Value>> {
        for operation in &self.operations {
            // It was built before a stop.
            if operation.outputs.iter().any(|&id| values.all[id].is_some()) {
                continue;
            }
            let outputs = operation
                .apply(builder, values)
                .map_err(|error| error.within(label(&operation.name, operation.operator.name)))?;
            operation.outputs.iter().zip(outputs).for_each(|(&id, output)| values.all[id] = Some(output));
        }
        let output = |(index, &id): (usize, &Id)| {
            values.all[id].clone().ok_or_else(|| error!(Invalid, "nothing computes output {}", index + 1))
        };
        self.outputs.iter().enumerate().map(output).collect()
    }
}

impl Operation {
    fn bodies(&self) -> &[Body] {
        match &self.action {
            Action::Lower(_) => &[],
            Action::Branch(branches) => &branches[..],
            Action::Repeat(repeat) => std::slice::from_ref(&repeat.body),
        }
    }

    pub fn repeat(&self) -> Option<&Repeat> {
        if let Action::Repeat(repeat) = &self.action { Some(repeat) } else { None }
    }

    /// Each value that goes into a subgraph or out of one, with the one that it becomes.
    pub fn links(&self) -> Vec<[Id; 2]> {
        let of_branches = self.bodies().iter().flat_map(|branch| branch.outputs.iter().zip(&self.outputs));
        self.repeat().map_or_else(|| of_branches.map(|(&from, &to)| [from, to]).collect(), |repeat| repeat.links(self))
    }

    /// The values that applying it sets.
    pub fn results(&self) -> impl Iterator<Item = Id> {
        self.outputs.iter().copied().chain(self.repeat().into_iter().flat_map(Repeat::own_values))
    }

    /// The inputs that are given, each with its role.
    pub fn reads(&self) -> impl Iterator<Item = (Role, Id)> {
        self.inputs.iter().enumerate().filter_map(|(slot, id)| Some((self.operator.role(slot), (*id)?)))
    }

    fn apply(&self, builder: &mut Builder, values: &mut Values) -> Result<Vec<Value>> {
        builder.set_name(&self.name);
        let mut inputs = self.gather_inputs(builder, values)?;
        if let Some(refit) = &mut values.refit {
            refit.adapt(builder, (self.operator.name, &self.inputs, &self.outputs), &mut inputs, &values.all)?;
        }
        let mut outputs = match &self.action {
            Action::Lower(lower) => lower(builder, &inputs)?,
            Action::Branch(branches) => {
                branches[usize::from(inputs.get(0)?.number("the condition")? == 0.0)].apply(builder, values)?
            }
            Action::Repeat(repeat) => repeat.apply(builder, self, &inputs, values)?,
        };
        for output in outputs.iter_mut().filter(|output| output.is_integer()) {
            if self.operator.grows {
                *output = within_type(builder, output)?;
            }
            if output.element() != ElementType::Bool {
                builder.keep_exact(output);
            }
        }
        Ok(outputs)
    }

    /// The operation's inputs, each where it is needed.
    fn gather_inputs(&self, builder: &mut Builder, values: &Values) -> Result<Inputs> {
        let mut inputs: Vec<_> = self.inputs.iter().map(|id| values.all[(*id)?].clone()).collect();
        let (mut wanted, varies) = (Vec::new(), |id: Id| values.places[id] != Place::Fixed);
        let has_varying_weights = self.reads().any(|(role, id)| role == Role::Known && varies(id));
        for (slot, (input, &id)) in inputs.iter_mut().zip(&self.inputs).enumerate() {
            let ((Some(value), Some(id)), role) = ((input, id), self.operator.role(slot)) else { continue };
            let takes_sequence = match role {
                Role::Sequence => true,
                Role::Data => self.operator.name == "Loop",
                Role::Unread => self.operator.name == "SequenceLength",
                Role::Index | Role::Known => false,
            };
            ensure!(takes_sequence || value.items().is_none(), Invalid, "input {} is a sequence", slot + 1);
            match (role, &values.read_back[id]) {
                // Constants would be folded, and no product of the picture runs on the CPU.
                (Role::Data, _)
                    if self.operator.kind == Kind::Product && (varies(id) || (slot == 0 && has_varying_weights)) =>
                {
                    *value = builder.uploaded(value)?;
                }
                (Role::Known, Some(known)) => *value = known.clone(),
                (Role::Known, None) if !value.is_constant() => wanted.push((id, value.clone())),
                _ => {}
            }
        }
        values.stop_for(builder, wanted, self).map(|()| Inputs(inputs))
    }
}
