//! Two ways in which ptxas loses a sign.

use kdsl_ir::{Inst, InstData, InstKind, Op, Value};

use super::origins;
use crate::select::Selected;

/// ptxas folds a test of the sign of `abs(x)`, which is wrong for `MIN`, and of `-abs(x)`, which
/// is wrong for 0.
pub fn compared_magnitudes(selected: &Selected) -> Vec<Inst> {
    let function = &selected.function;
    let is_magnitude = |data: &InstData| {
        let is_word = |&value: &Value| {
            let scalar = function.ty(value).scalar();
            scalar.is_integer() && scalar.bytes() >= 4
        };
        data.kind == InstKind::Op(Op::Abs) && data.results.iter().all(is_word)
    };
    if !selected.insts().any(is_magnitude) {
        return Vec::new();
    }
    let is_threshold = |&value: &Value| matches!(selected.constant(value), Some(2..0x7FFF_FFFF));
    let compared = (selected.insts())
        .filter(|data| matches!(data.kind, InstKind::Op(Op::Lt | Op::Le | Op::Eq | Op::Ne)))
        .filter(|data| !data.args.iter().any(is_threshold))
        .flat_map(|data| data.args.iter().copied());
    let negates = |data: &InstData| matches!(data.kind, InstKind::Op(Op::Neg | Op::Sub));
    let mut found = origins(selected, compared.collect(), negates);
    found.retain(|&inst| is_magnitude(&function.insts[inst]));
    found
}

/// In a factor of a paired `fma`, ptxas drops or misplaces the negation of one half. A negative
/// constant counts as negated.
pub fn packed_negations(selected: &Selected) -> Vec<Inst> {
    let function = &selected.function;
    let factors: Vec<_> = (selected.insts())
        .filter(|data| data.kind == InstKind::Op(Op::Fma) && function.ty(data.args[0]).is_pair())
        .flat_map(|data| [data.args[0], data.args[1]])
        .collect();
    if factors.is_empty() {
        return Vec::new();
    }
    let is_plain = |&half: &Value| match selected.constant(half) {
        Some(bits) => bits < 0x8000,
        None => selected.is_read(half),
    };
    let is_modifier =
        |data: &InstData| matches!(data.kind, InstKind::Op(Op::Neg | Op::Abs | Op::Select));
    let mut found = origins(selected, factors, is_modifier);
    found.retain(|&inst| {
        let data = &function.insts[inst];
        data.kind == InstKind::Op(Op::Pack)
            && selected.fused[inst].is_none()
            && data.args[0] != data.args[1]
            && !data.args.iter().all(is_plain)
    });
    found
}
