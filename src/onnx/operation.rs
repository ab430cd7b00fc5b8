//! Nodes that were checked at loading, and how they are added to a graph.

use super::label;
use super::ops::{Inputs, Kind, Lower, Operator, Role, within_type};
use super::refit::Refit;
use crate::data::error::{Result, error};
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
}

/// A graph, in which each call of a function was replaced by that function's operations.
#[derive(Default)]
pub struct Body {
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

impl Body {
    /// Calls `visit` with each operation, and with a branching one after the operations of its branches.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Operation)) {
        for operation in &self.operations {
            operation.branches().iter().for_each(|branch| branch.visit(visit));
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
    pub fn branches(&self) -> &[Body] {
        match &self.action {
            Action::Lower(_) => &[],
            Action::Branch(branches) => &branches[..],
        }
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
        let mut wanted = Vec::new();
        for (slot, (input, &id)) in inputs.iter_mut().zip(&self.inputs).enumerate() {
            let (Some(value), Some(id)) = (input, id.filter(|&id| values.places[id] != Place::Fixed)) else { continue };
            match (self.operator.kind == Kind::Product, self.operator.role(slot), &values.read_back[id]) {
                // Constants would be folded, and no product of the picture runs on the CPU.
                (true, Role::Data, _) => *value = builder.uploaded(value)?,
                (false, Role::Known, Some(known)) => *value = known.clone(),
                (false, Role::Known, None) if !value.is_constant() => wanted.push((id, value.clone())),
                _ => {}
            }
        }
        if !wanted.is_empty() {
            let later = values.all.iter().zip(values.last_reads).filter(|&(_, &last)| last >= self.number);
            builder.stop_for(wanted, later.filter_map(|(value, _)| value.as_ref()))?;
        }
        Ok(Inputs(inputs))
    }
}
