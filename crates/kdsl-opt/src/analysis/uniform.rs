//! The values that are sure to be the same in every thread of a block.

use cranelift_entity::EntitySet;
use kdsl_ir::{Function, InstKind, Special, Value};

/// What ops make of constants, parameters, and the block's place in the grid.
pub struct Uniform(EntitySet<Value>);

impl Uniform {
    pub fn new(function: &Function) -> Self {
        let mut uniform = Self(EntitySet::new());
        for data in function.walk().map(|inst| &function.insts[inst]) {
            let holds = match data.kind {
                InstKind::Param { .. } => true,
                InstKind::Special(Special::Block(_) | Special::Grid(_)) => true,
                InstKind::Op(_) => data.args.iter().all(|&arg| uniform.contains(function, arg)),
                _ => false,
            };
            if holds {
                uniform.0.extend(data.results.iter().copied());
            }
        }
        uniform
    }

    pub fn contains(&self, function: &Function, value: Value) -> bool {
        function.as_constant(value).is_some() || self.0.contains(value)
    }
}
