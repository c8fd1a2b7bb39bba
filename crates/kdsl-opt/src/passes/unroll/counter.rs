//! Recognises a loop that counts toward a limit, and tells when a run of iterations lies ahead.

use kdsl_abi::Scalar;
use kdsl_ir::{End, Function, Inst, Op, Region, Type, Value};
use rustc_hash::FxHashSet;

use super::Code;
use crate::analysis::uniform::Uniform;

/// The loop repeats while its counter, or the counter's next value, is before `limit`.
pub struct Counter {
    /// Which of the loop's parameters it is.
    index: usize,
    tests_next: bool,
    descending: bool,
    /// What each iteration adds, modulo the width.
    step: Value,
    limit: Value,
}

impl Counter {
    pub fn find(function: &Function, body: Region) -> Option<Self> {
        let data = &function.regions[body];
        let (&again, nexts) = data
            .terminator
            .args
            .split_first()
            .filter(|_| data.terminator.end == End::Repeat)?;
        let results = data
            .insts
            .iter()
            .flat_map(|&inst| &function.insts[inst].results);
        let varying: FxHashSet<Value> = results.chain(&data.params).copied().collect();
        let (Op::Lt, &[low, high]) = function.operation(again)? else {
            return None;
        };
        let descending = varying.contains(&high);
        let (tested, limit) = if descending { (high, low) } else { (low, high) };
        let index = data
            .params
            .iter()
            .zip(nexts)
            .position(|(&param, &next)| [param, next].contains(&tested))?;
        let step = match function.operation(nexts[index])? {
            (Op::Add, &[same, step] | &[step, same]) if same == data.params[index] => step,
            _ => return None,
        };
        let counts = function.ty(step).scalar().is_integer()
            && !varying.contains(&step)
            && !varying.contains(&limit);
        counts.then_some(Self {
            index,
            tests_next: tested == nexts[index],
            descending,
            step,
            limit,
        })
    }

    /// How often the body runs, if that is a constant and the counter does not wrap.
    pub fn trips(&self, function: &Function, inst: Inst) -> Option<i128> {
        let ty = function.ty(self.step).scalar();
        let number = |value| Some(ty.to_integer(function.as_constant(value)?));
        let step = i128::from(ty.sign_extend(function.as_constant(self.step)?));
        let tested =
            number(function.insts[inst].args[self.index])? + if self.tests_next { step } else { 0 };
        let direction = if self.descending { -1 } else { 1 };
        let (distance, stride) = ((number(self.limit)? - tested) * direction, step * direction);
        let repeats = (distance > 0 && stride > 0).then(|| (distance + stride - 1) / stride)?;
        let (least, greatest) = ty.range();
        [tested, tested + repeats * step]
            .iter()
            .all(|end| (least..=greatest).contains(end))
            .then_some(repeats + 1)
    }

    /// Whether every thread of a block counts alike.
    pub fn is_uniform(&self, function: &Function, inst: Inst, uniform: &Uniform) -> bool {
        [function.insts[inst].args[self.index], self.step, self.limit]
            .into_iter()
            .all(|value| uniform.contains(function, value))
    }

    /// How far the counter moves in `steps` steps, or all ones if that overflows.
    pub fn reach(&self, code: &mut Code, steps: u32) -> Value {
        let ty = code.function.ty(self.step).scalar();
        let size = if self.descending {
            code.op(Op::Neg, ty, &[self.step])
        } else {
            self.step
        };
        let ty = ty.unsigned();
        let size = code.op(Op::Convert, ty, &[size]);
        let [count, largest, all] = [
            u64::from(steps) & ty.mask(),
            ty.mask() / u64::from(steps.max(1)),
            ty.mask(),
        ]
        .map(|bits| code.function.constant(ty, bits));
        let product = code.op(Op::Mul, ty, &[size, count]);
        let fits = code.op(Op::Le, Scalar::Bool, &[size, largest]);
        code.op(Op::Select, ty, &[fits, product, all])
    }

    /// Whether the iteration that starts with `values` repeats, and so do those within `reach`.
    pub fn has_room(&self, code: &mut Code, values: &[Value], reach: Value) -> Value {
        let ty = code.function.ty(self.step);
        let mut tested = values[self.index];
        if self.tests_next {
            tested = code.op(Op::Add, ty, &[tested, self.step]);
        }
        let [low, high] = if self.descending {
            [self.limit, tested]
        } else {
            [tested, self.limit]
        };
        let distance = code.op(Op::Sub, ty, &[high, low]);
        let distance = code.op(Op::Convert, ty.scalar().unsigned(), &[distance]);
        let tests = [[low, high], [reach, distance]].map(|args| code.op(Op::Lt, Type::BOOL, &args));
        code.op(Op::And, Type::BOOL, &tests)
    }
}
