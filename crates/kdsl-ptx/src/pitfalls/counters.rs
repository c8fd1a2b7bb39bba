//! Finds the counters that may wrap as their loops end.
//!
//! ptxas turns `i < bound` into `i + step < bound + step`. It checks that the bound does not wrap,
//! but the last `i` may be up to a step past the bound, and if that wraps the loop goes on.

use kdsl_abi::Scalar;
use kdsl_ir::{Inst, InstKind, Op, Value, ValueDef};

use crate::select::Selected;

/// The instructions that step such counters.
pub fn wrapping_steps(selected: &Selected) -> Vec<Inst> {
    (selected.insts())
        .filter(|data| matches!(data.kind, InstKind::Op(Op::Lt | Op::Le)))
        .flat_map(|data| [(data.args[0], data.args[1]), (data.args[1], data.args[0])])
        .filter_map(|(counter, bound)| wrapping_step(selected, counter, bound))
        .collect()
}

fn wrapping_step(selected: &Selected, counter: Value, bound: Value) -> Option<Inst> {
    let ty = selected.function.ty(counter).scalar();
    let bound = selected.constant(bound)?;
    if !ty.is_integer() || ty.bytes() < 4 {
        return None;
    }
    let (inst, step) = step_of(selected, counter, ty)?;
    // ptxas leaves the test of a falling unsigned counter alone.
    let may_pass_bound = step > 1 || step < -1 && ty.is_signed();
    let (least, greatest) = ty.range();
    let furthest = ty.to_integer(bound) + 2 * step;
    (may_pass_bound && !(least..=greatest).contains(&furthest)).then_some(inst)
}

/// The instruction that adds a constant to a loop's parameter for the next trip, and the constant.
fn step_of(selected: &Selected, counter: Value, ty: Scalar) -> Option<(Inst, i128)> {
    let (function, counter) = (&selected.function, selected.root(counter));
    let ValueDef::LoopParam(the_loop, index) = function.values[counter].def else {
        return None;
    };
    let InstKind::Loop { body, .. } = function.insts[the_loop].kind else {
        return None;
    };
    let carried = function.regions[body].terminator.args.get(1..)?;
    let next = selected.root(*carried.get(index as usize)?);
    let ValueDef::Result(inst, 0) = function.values[next].def else {
        return None;
    };
    let data = &function.insts[inst];
    let sign = match data.kind {
        InstKind::Op(Op::Add) => 1,
        InstKind::Op(Op::Sub) => -1,
        _ => return None,
    };
    let step = i128::from(ty.sign_extend(selected.constant(data.args[1])?));
    (selected.root(data.args[0]) == counter).then_some((inst, sign * step))
}
