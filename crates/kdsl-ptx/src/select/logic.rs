//! Keeps ptxas from merging a `lop3` with the plain logic after it. It gets the table wrong where it
//! finds two of the operands to be equal, and it may find that where we cannot.

use cranelift_entity::EntitySet;
use kdsl_abi::Scalar;
use kdsl_ir::{InstKind, Op, Value};
use smallvec::smallvec;

use super::Selected;

impl Selected {
    /// Makes a `lop3` of each `and`, `or` and `xor` of two registers, if one may hold a `lop3`'s result.
    pub(super) fn spread_lop3(&mut self) {
        if !self.insts().any(|data| data.kind == InstKind::Op(Op::Lop3)) {
            return;
        }
        let mut reached = EntitySet::<Value>::new();
        for index in 0..self.order.len() {
            let inst = self.order[index];
            let data = &self.function.insts[inst];
            let is_reached = (data.args.iter()).any(|&arg| reached.contains(self.root(arg)));
            match data.kind {
                InstKind::Op(op @ (Op::And | Op::Or | Op::Xor))
                    if is_reached
                        && self.function.ty(data.results[0]).bytes() == 4
                        && data.args.iter().all(|&arg| self.has_register(arg)) =>
                {
                    reached.insert(data.results[0]);
                    let (a, b, ty) = (data.args[0], data.args[1], Scalar::U32.into());
                    let table = op.evaluate(ty, ty, &[0xF0, 0xCC]).0;
                    let [zero, table] = [0, table].map(|bits| self.function.constant(ty, bits));
                    self.function.insts[inst].kind = InstKind::Op(Op::Lop3);
                    self.replace_operands(inst, smallvec![a, b, zero, table]);
                }
                InstKind::Op(Op::Not | Op::Join | Op::Convert | Op::Shr) if is_reached => {
                    reached.insert(data.results[0]);
                }
                InstKind::Op(Op::Lop3) | InstKind::If { .. } | InstKind::Block { .. } => {
                    reached.extend(data.results.iter().copied());
                }
                InstKind::Loop { body, .. } => {
                    let params = &self.function.regions[body].params;
                    reached.extend(params.iter().chain(&data.results).copied());
                }
                _ => {}
            }
        }
    }
}
