//! Carry ops, as links of the hardware's chain.

use kdsl_ir::{Inst, InstData, Op, Value};
use smallvec::smallvec;

use super::Lowering;
use crate::operand::Width::{B32, B64};
use crate::operand::{List, Width};

impl Lowering<'_, '_> {
    pub(super) fn carry_op(&mut self, inst: Inst, op: Op, data: &InstData) {
        let (words, carry_in) = data.args.split_at(data.args.len() - 1);
        let (carry_in, carry_out) = (carry_in[0], data.results[1]);
        let subtracts = op == Op::SubBorrow;
        let takes_flag = self.plan.selected.constant(carry_in) != Some(0);
        if takes_flag && !self.plan.chains.is_linked(inst) {
            self.set_flag(carry_in, subtracts);
        }
        let (mut opcode, mut part) = match op {
            Op::AddCarry => ("add", ""),
            Op::SubBorrow => ("sub", ""),
            Op::MadLoCarry => ("mad", ".lo"),
            _ => ("mad", ".hi"),
        };
        let reads = if takes_flag { "c" } else { "" };
        let writes = if self.plan.selected.uses(carry_out) > 0 {
            ".cc"
        } else {
            ""
        };
        let ty = self.function.ty(data.results[0]);
        let (mut args, to) = (self.operands(words), self.operand(data.results[0]));
        // Where a branch tells ptxas that the subtrahend is 0, it negates it and forgets the borrow.
        let subtrahend = self.plan.selected.root(words[1]);
        if subtracts
            && takes_flag
            && self.plan.selected.has_register(subtrahend)
            && self.plan.pitfalls.tested.contains(subtrahend)
        {
            let copy = self.temporary(Width::of(ty));
            self.hide(ty, copy, args[1]);
            args[1] = copy;
        }
        // ptxas folds the constants of a 64-bit `madc.hi` wrongly.
        if op == Op::MadHiCarry && ty.bytes() == 8 {
            let product = compute!(self, B64, "mul.hi.u64", "{}", List(&args[..2]));
            (opcode, part, args) = ("add", "", smallvec![product, args[2]]);
        }
        put!(
            self,
            "{opcode}{reads}{part}{writes}.{ty} {to}, {}",
            List(&args)
        );
        self.read_flag(carry_out, subtracts);
    }

    fn set_flag(&mut self, carry: Value, subtracts: bool) {
        let word = match self.carry_words.get(&self.plan.selected.root(carry)) {
            Some(&word) => word,
            None => {
                let carry = self.register(carry);
                compute!(self, B32, "selp.u32", "1, 0, {carry}")
            }
        };
        if subtracts {
            compute!(self, B32, "sub.cc.u32", "0, {word}");
        } else {
            compute!(self, B32, "add.cc.u32", "{word}, 0xFFFFFFFF");
        }
    }

    /// Copies the flag into the forms that its other uses need. The flag itself stays.
    fn read_flag(&mut self, carry: Value, subtracts: bool) {
        let uses = self.plan.chains.uses(carry);
        let as_predicate = self.plan.selected.uses(carry) - uses.as_flag - uses.as_word;
        if uses.as_word + as_predicate == 0 {
            return;
        }
        let opcode = if subtracts { "subc" } else { "addc" };
        let mut word = compute!(self, B32, "{opcode}.u32", "0, 0");
        if as_predicate > 0 {
            let to = self.operand(carry);
            put!(self, "setp.ne.u32 {to}, {word}, 0");
        }
        if uses.as_word > 0 {
            if subtracts {
                word = compute!(self, B32, "neg.s32", "{word}");
            }
            self.carry_words.insert(carry, word);
        }
    }
}
