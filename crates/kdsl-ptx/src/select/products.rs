//! The cheapest instruction for a product of integers, and for a sum with one.

use kdsl_abi::Scalar;
use kdsl_ir::{Inst, InstData, InstKind, Op};
use smallvec::smallvec;

use super::{Fused, Operands, Selected};
use crate::operand::Width;

impl Selected {
    pub(super) fn wide_product(&mut self, inst: Inst) -> Option<(Fused, Operands)> {
        let data = &self.function.insts[inst];
        let ty = self.function.ty(data.results[0]).scalar();
        if !matches!(ty, Scalar::U64 | Scalar::I64) {
            return None;
        }
        let (mut first, mut second) = (data.args[0], data.args[1]);
        if data.kind == InstKind::Op(Op::Shl) {
            let count = self.constant(second).filter(|&count| count < 32)?;
            second = self.function.constant(ty, 1 << count);
        } else if self.constant(first).is_some() {
            (first, second) = (second, first);
        }
        let first = self.operand_of(Op::Convert, first)?;
        let narrow = self.function.ty(first).scalar();
        if !matches!(narrow, Scalar::U32 | Scalar::I32) {
            return None;
        }
        let second = match self.constant(second) {
            Some(bits) if narrow.to_integer(bits & narrow.mask()) as u64 == bits => {
                self.function.constant(narrow, bits & narrow.mask())
            }
            _ => self.operand_of(Op::Convert, second)?,
        };
        (self.function.ty(second) == narrow.into())
            .then(|| (Fused::Wide(narrow), smallvec![first, second]))
    }

    /// A 64-bit shift and sum are two instructions, and a 64-bit multiply-add is three.
    pub(super) fn shift_for_product(&mut self, inst: Inst) -> Option<()> {
        let data = &self.function.insts[inst];
        let (value, factor) = (data.args[0], self.constant(data.args[1])?);
        let ty = self.function.ty(value).scalar();
        let is_product = data.kind == InstKind::Op(Op::Mul);
        (is_product && matches!(ty, Scalar::U64 | Scalar::I64) && factor.is_power_of_two()).then(
            || {
                let count = self.function.constant(Scalar::U32, factor.ilog2().into());
                self.function.insts[inst].kind = InstKind::Op(Op::Shl);
                self.replace_operands(inst, smallvec![value, count]);
            },
        )
    }

    pub(super) fn multiply_add(&self, add: &InstData) -> Option<(Fused, Operands)> {
        let ty = self.function.ty(add.results[0]).scalar();
        if !ty.is_integer() || Width::of(ty) == Width::B16 {
            return None;
        }
        [(1, 0), (0, 1)].into_iter().find_map(|(product, addend)| {
            let (inst, data) = self.source(add.args[product])?;
            let is_product = data.kind == InstKind::Op(Op::Mul);
            let fuses =
                is_product && self.fused[inst].is_none() && self.uses(add.args[product]) == 1;
            fuses.then(|| {
                (
                    Fused::Mad,
                    smallvec![data.args[0], data.args[1], add.args[addend]],
                )
            })
        })
    }
}
