//! Turns the code of a length, a grid or a requirement into what the launcher evaluates.
//!
//! The source is evaluated as usual, so it may call functions and use constants.

use kdsl_abi::{Diagnostic, LaunchExpr, LaunchOp, Scalar, Span};
use kdsl_ir::{End, Function, InstKind, Op, Value, ValueDef};

use crate::evaluator::{Evaluator, Flow, Mode};
use crate::value::Cell;

/// A manifest nests two JSON levels for each of these, and JSON readers stop near 128.
const MAX_DEPTH: u32 = 48;
const MAX_NODES: u32 = 4096;

impl Evaluator<'_> {
    /// Evaluates `job` without wrapping, and drops its code.
    pub(super) fn at_launch<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> T {
        self.aside(|this| this.in_mode(Mode::Launch, job))
    }

    pub(super) fn launch_expr(&mut self, cell: &Cell, span: Span) -> Flow<LaunchExpr> {
        let expr = match cell {
            Cell::Runtime(_, value) => self.converter().convert(*value, 0),
            Cell::Known(scalar, bits) => Some(constant(*scalar, *bits)),
            _ => cell.integer().map(LaunchExpr::Integer),
        };
        expr.ok_or_else(|| {
            let error = Diagnostic::error("signature", "the launcher cannot evaluate this")
                .label(span, "it is too long, or uses what only a thread can do")
                .note("a launcher has operators, casts, `if`, `min`, `max`, `clamp`, `abs`, `ceil_div`, `ilog2` and `popcount`")
                .help("compute it on the host, and pass it as a parameter");
            self.fail(error)
        })
    }

    /// Whether the kernel's wrapping arithmetic is sure to give what the launcher's gives:
    /// `exactly`, or else modulo its width.
    pub(super) fn agrees_with_launcher(&self, cell: &Cell, exactly: bool) -> bool {
        cell.runtime()
            .is_some_and(|value| self.converter().agrees(value, exactly))
    }

    pub fn may_be_negative_at_launch(&self, cell: &Cell) -> bool {
        cell.runtime()
            .is_some_and(|value| self.converter().may_be_negative(value))
    }

    fn converter(&self) -> Converter<'_> {
        Converter {
            function: &self.code.function,
            nodes: 0,
        }
    }
}

pub(super) struct Converter<'f> {
    pub function: &'f Function,
    nodes: u32,
}

impl Converter<'_> {
    /// Counts one more node of the expression. `None` once it is too large.
    pub fn count_node(&mut self, depth: u32) -> Option<()> {
        self.nodes += 1;
        (depth <= MAX_DEPTH && self.nodes <= MAX_NODES).then_some(())
    }

    pub fn convert(&mut self, value: Value, depth: u32) -> Option<LaunchExpr> {
        self.count_node(depth)?;
        let scalar = self.function.ty(value).scalar();
        let (data, result) = match self.function.values[value].def {
            ValueDef::Constant(bits) => return Some(constant(scalar, bits)),
            ValueDef::Result(inst, result) => (&self.function.insts[inst], result as usize),
            _ => return None,
        };
        match data.kind {
            InstKind::Param { index, offset } => Some(LaunchExpr::Param {
                index: index as usize,
                offset,
                scalar,
            }),
            InstKind::If { then, otherwise } => {
                let [then, otherwise] =
                    [then, otherwise].map(|arm| &self.function.regions[arm].terminator);
                let args = [
                    data.args[0],
                    *then.args.get(result)?,
                    *otherwise.args.get(result)?,
                ];
                (then.end == End::Yield && otherwise.end == End::Yield).then_some(())?;
                Some(LaunchExpr::Apply(
                    LaunchOp::Select,
                    args.iter()
                        .map(|&arg| self.convert(arg, depth + 1))
                        .collect::<Option<_>>()?,
                ))
            }
            InstKind::Block { label, body } => {
                self.block_result(label, body, value, data.args[result], depth)
            }
            InstKind::Op(op) => self.operation(op, &data.args, scalar, depth),
            _ => None,
        }
    }

    fn operation(
        &mut self,
        op: Op,
        args: &[Value],
        result: Scalar,
        depth: u32,
    ) -> Option<LaunchExpr> {
        let operand = self.function.ty(args[0]).scalar();
        let mut args = args
            .iter()
            .map(|&arg| match op {
                Op::Popcount | Op::LeadingZeros => self.counted_bits(arg, depth + 1),
                _ => self.convert(arg, depth + 1),
            })
            .collect::<Option<Vec<_>>>()?;
        let op = match op {
            Op::Convert if operand.is_integer() && result.is_integer() => return args.pop(),
            Op::Convert if operand == Scalar::Bool && result.is_float() => {
                args = vec![LaunchExpr::Apply(LaunchOp::ToInteger, args)];
                LaunchOp::ToFloat
            }
            Op::Convert if result.is_float() => LaunchOp::ToFloat,
            Op::Convert => LaunchOp::ToInteger,
            Op::LeadingZeros => {
                args = vec![
                    LaunchExpr::Integer(result.bits().into()),
                    LaunchExpr::Apply(LaunchOp::BitLength, args),
                ];
                LaunchOp::Sub
            }
            Op::Not if result.is_integer() && !result.is_signed() => {
                args.push(LaunchExpr::Integer(result.mask().into()));
                LaunchOp::Xor
            }
            Op::Fma => {
                let addend = args.pop()?;
                args = vec![LaunchExpr::Apply(LaunchOp::Mul, args), addend];
                LaunchOp::Add
            }
            _ => SAME_OPS.iter().find(|pair| pair.0 == op)?.1,
        };
        Some(LaunchExpr::Apply(op, args))
    }

    /// A negative number has the bits that it has in its type.
    fn counted_bits(&mut self, value: Value, depth: u32) -> Option<LaunchExpr> {
        if !self.may_be_negative(value) {
            return self.convert(value, depth);
        }
        let mask = self.function.ty(value).scalar().mask();
        let mut with = |op, constant| {
            let args = vec![
                self.convert(value, depth + 2)?,
                LaunchExpr::Integer(constant),
            ];
            Some(LaunchExpr::Apply(op, args))
        };
        let args = vec![
            with(LaunchOp::Lt, 0)?,
            with(LaunchOp::And, mask.into())?,
            self.convert(value, depth + 1)?,
        ];
        Some(LaunchExpr::Apply(LaunchOp::Select, args))
    }

    fn agrees(&mut self, value: Value, exactly: bool) -> bool {
        self.nodes += 1;
        let scalar = self.function.ty(value).scalar();
        let Some(data) = self.function.definition(value) else {
            return self.function.as_constant(value).is_some();
        };
        let op = match data.kind {
            _ if scalar.is_float() || self.nodes > MAX_NODES => return false,
            InstKind::Param { .. } => return true,
            InstKind::Op(op) => op,
            _ => return false,
        };
        let constant = data
            .args
            .get(1)
            .and_then(|&arg| self.function.as_constant(arg));
        let operands_exactly = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Neg if !exactly => false,
            Op::Shl if !exactly && constant.is_some() => false,
            Op::And if !scalar.is_signed() && constant.is_some() => false,
            Op::Rem
                if !scalar.is_signed()
                    && constant.is_some_and(u64::is_power_of_two)
                    && !self.may_be_negative(data.args[0]) =>
            {
                false
            }
            Op::Convert => {
                let (own, (least, greatest)) = (
                    self.function.ty(data.args[0]).scalar().range(),
                    scalar.range(),
                );
                return least <= own.0 && own.1 <= greatest && self.agrees(data.args[0], true);
            }
            Op::Div
                if !scalar.is_signed()
                    || constant.is_some_and(|divisor| scalar.sign_extend(divisor) > 0) =>
            {
                true
            }
            Op::Rem
            | Op::Shr
            | Op::Min
            | Op::Max
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Not
            | Op::Select => true,
            Op::Eq | Op::Ne | Op::Lt | Op::Le => true,
            _ => return false,
        };
        data.args
            .iter()
            .all(|&arg| self.agrees(arg, operands_exactly))
    }

    /// In the launcher's arithmetic, where an unsigned value can be.
    fn may_be_negative(&mut self, value: Value) -> bool {
        self.nodes += 1;
        let scalar = self.function.ty(value).scalar();
        if scalar.is_signed() || scalar.is_float() || self.nodes > MAX_NODES {
            return true;
        }
        let Some(data) = self.function.definition(value) else {
            return false;
        };
        match data.kind {
            InstKind::Param { .. } => false,
            InstKind::Op(Op::Sub | Op::Neg) => true,
            InstKind::Op(_) => data.args.iter().any(|&arg| self.may_be_negative(arg)),
            _ => true,
        }
    }
}

pub(super) fn constant(scalar: Scalar, bits: u64) -> LaunchExpr {
    match scalar {
        Scalar::Bool => LaunchExpr::Bool(bits != 0),
        _ if scalar.is_float() => LaunchExpr::Float(scalar.to_f64(bits)),
        _ => LaunchExpr::Integer(scalar.to_integer(bits)),
    }
}

pub(super) const SAME_OPS: &[(Op, LaunchOp)] = &[
    (Op::Add, LaunchOp::Add),
    (Op::Sub, LaunchOp::Sub),
    (Op::Mul, LaunchOp::Mul),
    (Op::Div, LaunchOp::Div),
    (Op::Rem, LaunchOp::Rem),
    (Op::Min, LaunchOp::Min),
    (Op::Max, LaunchOp::Max),
    (Op::Shl, LaunchOp::Shl),
    (Op::Shr, LaunchOp::Shr),
    (Op::And, LaunchOp::And),
    (Op::Or, LaunchOp::Or),
    (Op::Xor, LaunchOp::Xor),
    (Op::Eq, LaunchOp::Eq),
    (Op::Ne, LaunchOp::Ne),
    (Op::Lt, LaunchOp::Lt),
    (Op::Le, LaunchOp::Le),
    (Op::Neg, LaunchOp::Neg),
    (Op::Abs, LaunchOp::Abs),
    (Op::Not, LaunchOp::Not),
    (Op::Popcount, LaunchOp::Popcount),
    (Op::Select, LaunchOp::Select),
];
