//! Integer ops. PTX has no 8-bit arithmetic, and lacks some for 16 and 64 bits.

use kdsl_abi::Scalar;
use kdsl_ir::{Op, Shape, Type};

use super::{Lowering, Operands};
use crate::operand::Width::{B32, B64};
use crate::operand::{List, Operand, Width, arithmetic_name};

impl<'a> Lowering<'a, '_> {
    pub(super) fn integer(&mut self, op: Op, ty: Scalar, to: Operand<'a>, args: &[Operand<'a>]) {
        let (name, list) = (arithmetic_name(ty), List(args));
        match op {
            _ if op.info().shape == Shape::Compare => {
                put!(self, "setp.{}.{name} {to}, {list}", op.info().name);
            }
            Op::Abs if !ty.is_signed() => put!(self, "mov.{name} {to}, {list}"),
            Op::Div | Op::Rem | Op::MulHi if ty.bytes() < 4 => self.in_32_bits(op, ty, to, args),
            // ptxas lets `-MIN` and `abs(MIN)` keep a seventeenth bit, and reads `0 - x` as `-x`.
            Op::Neg | Op::Abs | Op::Sub if ty.bytes() == 2 => self.in_32_bits(op, ty, to, args),
            // For sm_90, ptxas merges a 16-bit `min` with a comparison and reads the other half's answer.
            Op::Min | Op::Max if ty.bytes() < 4 => self.in_32_bits(op, ty, to, args),
            // ptxas cuts the count of a 16-bit shift to 16 bits.
            Op::Shl | Op::Shr
                if ty.bytes() < 4 && !matches!(args[1], Operand::Immediate(_, ..=16)) =>
            {
                self.in_32_bits(op, ty, to, args);
            }
            Op::Shr
                if ty == Scalar::I64
                    && let Operand::Immediate(_, count @ 1..64) = args[1] =>
            {
                self.shift_signed_words(to, args[0], count);
            }
            Op::RotateLeft => self.rotate(ty, to, args[0], args[1]),
            Op::Popcount | Op::LeadingZeros | Op::TrailingZeros => self.count(op, ty, to, args[0]),
            Op::ReverseBits if ty.bytes() < 4 => {
                let word = self.bits_in_word(ty, args[0]);
                let reversed = compute!(self, B32, "brev.b32", "{word}");
                let lowered = compute!(self, B32, "shr.u32", "{reversed}, {}", 32 - ty.bits());
                self.convert(Scalar::U32, ty, to, lowered);
            }
            Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Abs | Op::Not | Op::Shl
                if ty.bytes() == 1 =>
            {
                let unwrapped = self.temporary(Width::B16);
                self.native_integer(op, ty, unwrapped, args);
                self.convert(Scalar::U16, ty, to, unwrapped);
            }
            _ => self.native_integer(op, ty, to, args),
        }
    }

    /// `base + index * stride`
    pub(super) fn element(
        &mut self,
        index_type: Scalar,
        ty: Scalar,
        to: Operand<'a>,
        args: &[Operand<'a>],
    ) {
        let (base, mut index, stride) = (args[0], args[1], args[2]);
        if let Operand::Immediate(_, bits) = index {
            index = Operand::Immediate(index_type.unsigned().into(), bits);
        }
        let is_short = matches!(stride, Operand::Immediate(_, bytes) if bytes >> 32 == 0);
        if (index_type.bytes(), ty.bytes()) == (4, 8) && is_short {
            return put!(self, "mad.wide.u32 {to}, {index}, {stride}, {base}");
        }
        let index = self.converted(index_type.unsigned(), ty, index);
        put!(self, "mad.lo.{ty} {to}, {index}, {stride}, {base}");
    }

    /// Copies a value, with its low word through a `prmt` that ptxas does not see through.
    pub(super) fn hide(&mut self, ty: Type, to: Operand<'a>, value: Operand<'a>) {
        match ty.bytes() {
            4 => put!(self, "prmt.b32 {to}, {value}, 0, 0x3210"),
            8 => {
                let (low, high) = (self.temporary(B32), self.temporary(B32));
                put!(self, "mov.b64 {{{low}, {high}}}, {value}");
                self.hide(Type::U32, low, low);
                put!(self, "mov.b64 {to}, {{{low}, {high}}}");
            }
            _ => {
                let word = self.bits_in_word(Scalar::U16, value);
                self.hide(Type::U32, word, word);
                put!(self, "cvt.u16.u32 {to}, {word}");
            }
        }
    }

    /// The bits of a narrow integer, zero-extended to 32.
    pub(super) fn bits_in_word(&mut self, ty: Scalar, value: Operand<'a>) -> Operand<'a> {
        let (unsigned, value) = (ty.unsigned(), self.in_register(value));
        compute!(self, B32, "cvt.u32.{unsigned}", "{value}")
    }

    fn native_integer(&mut self, op: Op, ty: Scalar, to: Operand<'a>, args: &[Operand<'a>]) {
        let (name, bits, list) = (arithmetic_name(ty), Width::of(ty), List(args));
        let signed = Scalar::integer(ty.bytes(), true);
        match (op, args) {
            (Op::Add, &[a, Operand::Immediate(_, b)]) if signed.to_integer(b) < 0 => {
                let b = Operand::Immediate(signed.into(), b);
                put!(self, "add.{} {to}, {a}, {b}", arithmetic_name(signed));
            }
            (Op::Mul, _) => put!(self, "mul.lo.{name} {to}, {list}"),
            (Op::MulHi, _) => put!(self, "mul.hi.{name} {to}, {list}"),
            (Op::Neg, _) => put!(self, "neg.{} {to}, {list}", arithmetic_name(signed)),
            // ptxas refuses a divisor that is written as 0.
            (Op::Div | Op::Rem, &[a, Operand::Immediate(_, 0)]) => {
                put!(self, "mov.{name} {to}, {a}")
            }
            (Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl, _) => {
                put!(self, "{}.{bits} {to}, {list}", op.info().name);
            }
            (Op::ReverseBits, _) => put!(self, "brev.{bits} {to}, {list}"),
            (Op::FunnelLeft, _) => put!(self, "shf.l.wrap.b32 {to}, {list}"),
            (Op::FunnelRight, _) => put!(self, "shf.r.wrap.b32 {to}, {list}"),
            (Op::Lop3, &[a, b, c, Operand::Immediate(_, table)]) => {
                put!(self, "lop3.b32 {to}, {a}, {b}, {c}, 0x{:02X}", table & 0xFF);
            }
            // The fourth bit of a nibble would ask for the byte's sign.
            (Op::BytePerm, &[a, b, Operand::Immediate(_, selector)]) => {
                put!(self, "prmt.b32 {to}, {a}, {b}, 0x{:04X}", selector & 0x7777);
            }
            (Op::BytePerm, &[a, b, selector]) => {
                let selector = compute!(self, B32, "and.b32", "{selector}, 0x7777");
                put!(self, "prmt.b32 {to}, {a}, {b}, {selector}");
            }
            // Add, Sub, Div, Rem, Abs, Min, Max and Shr go by the same name in PTX.
            _ => put!(self, "{}.{name} {to}, {list}", op.info().name),
        }
    }

    fn in_32_bits(&mut self, op: Op, ty: Scalar, to: Operand<'a>, args: &[Operand<'a>]) {
        let wide = Scalar::integer(4, ty.is_signed());
        let mut args = Operands::from_slice(args);
        let narrow = match op.info().shape {
            Shape::WithU32(narrow) => narrow,
            _ => args.len(),
        };
        for arg in &mut args[..narrow] {
            *arg = self.converted(ty, wide, *arg);
        }
        let result = self.temporary(B32);
        if op == Op::MulHi {
            let product = compute!(self, B32, "mul.lo.u32", "{}", List(&args));
            put!(self, "shr.u32 {result}, {product}, {}", ty.bits());
        } else {
            self.native_integer(op, wide, result, &args);
        }
        self.convert(wide, ty, to, result);
    }

    fn count(&mut self, op: Op, ty: Scalar, to: Operand<'a>, value: Operand<'a>) {
        let spare = 32u32.saturating_sub(ty.bits());
        let (mut value, bits) = match spare {
            0 => (value, Width::of(ty)),
            _ => (self.bits_in_word(ty, value), B32),
        };
        if op == Op::TrailingZeros {
            if spare > 0 {
                value = compute!(self, B32, "or.b32", "{value}, {}", 1 << ty.bits());
            }
            value = compute!(self, bits, "brev.{bits}", "{value}");
        }
        let opcode = if op == Op::Popcount { "popc" } else { "clz" };
        if ty.bytes() == 4 {
            return put!(self, "{opcode}.b32 {to}, {value}");
        }
        let mut count = compute!(self, B32, "{opcode}.{bits}", "{value}");
        if op == Op::LeadingZeros && spare > 0 {
            count = compute!(self, B32, "sub.u32", "{count}, {spare}");
        }
        self.convert(Scalar::U32, ty, to, count);
    }

    fn rotate(&mut self, ty: Scalar, to: Operand<'a>, value: Operand<'a>, count: Operand<'a>) {
        let width = ty.bits();
        match (width, count) {
            (32, _) => put!(self, "shf.l.wrap.b32 {to}, {value}, {value}, {count}"),
            (64, Operand::Immediate(_, count)) => self.rotate_words(to, value, count % 64),
            (64, _) => {
                let up = compute!(self, B32, "and.b32", "{count}, 63");
                let down = compute!(self, B32, "sub.u32", "64, {up}");
                let high = compute!(self, B64, "shl.b64", "{value}, {up}");
                let low = compute!(self, B64, "shr.u64", "{value}, {down}");
                put!(self, "or.b64 {to}, {high}, {low}");
            }
            // A word that is filled with copies of the value turns as the value does.
            _ => {
                let word = self.bits_in_word(ty, value);
                let copies = Operand::Immediate(Type::U32, 0xFFFF_FFFF / ty.mask());
                let filled = compute!(self, B32, "mul.lo.u32", "{word}, {copies}");
                let turned = compute!(self, B32, "shf.l.wrap.b32", "{filled}, {filled}, {count}");
                self.convert(Scalar::U32, ty, to, turned);
            }
        }
    }

    /// With `shr.s64`, ptxas takes `(x << 64 - count) + (x >> count)` for a rotation.
    fn shift_signed_words(&mut self, to: Operand<'a>, value: Operand<'a>, count: u64) {
        let value = self.in_register(value);
        let (low, high) = (self.temporary(B32), self.temporary(B32));
        put!(self, "mov.b64 {{{low}, {high}}}, {value}");
        let new_low = match count.checked_sub(32) {
            Some(rest) => compute!(self, B32, "shr.s32", "{high}, {rest}"),
            None => compute!(self, B32, "shf.r.wrap.b32", "{low}, {high}, {count}"),
        };
        let new_high = compute!(self, B32, "shr.s32", "{high}, {}", count.min(31));
        put!(self, "mov.b64 {to}, {{{new_low}, {new_high}}}");
    }

    fn rotate_words(&mut self, to: Operand<'a>, value: Operand<'a>, count: u64) {
        let value = self.in_register(value);
        let (mut low, mut high) = (self.temporary(B32), self.temporary(B32));
        put!(self, "mov.b64 {{{low}, {high}}}, {value}");
        if count >= 32 {
            (low, high) = (high, low);
        }
        let count = count % 32;
        let new_low = compute!(self, B32, "shf.l.wrap.b32", "{high}, {low}, {count}");
        let new_high = compute!(self, B32, "shf.l.wrap.b32", "{low}, {high}, {count}");
        put!(self, "mov.b64 {to}, {{{new_low}, {new_high}}}");
    }
}
