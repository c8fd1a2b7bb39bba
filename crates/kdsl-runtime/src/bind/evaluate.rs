//! Evaluates launch expressions. An integer result is exact, or there is none.

use kdsl_abi::{LaunchExpr, LaunchOp, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
    Bool(bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// The parameter at this index has no value.
    Unknown(usize),
    TooLarge,
    DivisionByZero,
    /// Wrong operands, which only an edited manifest can hold.
    Malformed,
}

/// What the integers on the way to a result must fit in.
#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    /// An `i128`.
    Host,
    /// The 64 bits in which the kernel works out its buffers' lengths again, unless wrapping there
    /// does no harm.
    Kernel,
}

type Outcome = Result<Number, Failure>;

impl Number {
    pub fn from_bits(scalar: Scalar, bits: u64) -> Number {
        match scalar {
            Scalar::Bool => Number::Bool(bits != 0),
            _ if scalar.is_float() => Number::Float(scalar.to_f64(bits)),
            _ => Number::Integer(scalar.to_integer(bits)),
        }
    }
}

/// `read` gives the bits of the scalar at an offset in a parameter.
pub fn evaluate(
    expr: &LaunchExpr,
    room: Room,
    read: &impl Fn(usize, u32, Scalar) -> Result<u64, Failure>,
) -> Outcome {
    let (op, operands) = match *expr {
        LaunchExpr::Integer(value) => return Ok(Number::Integer(value)),
        LaunchExpr::Float(value) => return Ok(Number::Float(value)),
        LaunchExpr::Bool(value) => return Ok(Number::Bool(value)),
        LaunchExpr::Param {
            index,
            offset,
            scalar,
        } => return Ok(Number::from_bits(scalar, read(index, offset, scalar)?)),
        LaunchExpr::Apply(op, ref operands) => (op, operands.as_slice()),
    };
    let Some((first, rest)) = operands.split_first() else {
        return Err(Failure::Malformed);
    };
    let operand = |position, inner| match evaluate(inner, room, read)? {
        Number::Integer(value) if room == Room::Kernel && !kernel_takes(op, position, value) => {
            let number = Some(Number::Integer(value)).filter(|_| expr.is_u64_step());
            number.ok_or(Failure::TooLarge)
        }
        number => Ok(number),
    };
    match (op, operand(0, first)?, rest) {
        (LaunchOp::Select, Number::Bool(true), [yes, _]) => operand(1, yes),
        (LaunchOp::Select, Number::Bool(false), [_, no]) => operand(2, no),
        // As in `k == 0 || n % k == 0`, where the second operand may have no value.
        (LaunchOp::And, Number::Bool(false), [_]) => Ok(Number::Bool(false)),
        (LaunchOp::Or, Number::Bool(true), [_]) => Ok(Number::Bool(true)),
        (LaunchOp::ToInteger, Number::Float(a), []) => truncated(a, room),
        (_, a, []) => unary(op, a),
        (_, a, [second]) => match (a, operand(1, second)?) {
            (Number::Integer(a), Number::Integer(b)) => integers(op, a, b),
            (Number::Float(a), Number::Float(b)) => floats(op, a, b),
            (Number::Bool(a), Number::Bool(b)) => bools(op, a, b),
            _ => Err(Failure::Malformed),
        },
        _ => Err(Failure::Malformed),
    }
}

/// Whether the kernel, which has only the operand's low 64 bits, gets those of the result right.
fn kernel_takes(op: LaunchOp, position: usize, operand: i128) -> bool {
    use LaunchOp::{Add, And, BitLength, Mul, Neg, Not, Or, Popcount, Select, Shl, Sub, Xor};
    match (op, position) {
        (Add | Sub | Mul | Neg | Not | And | Or | Xor | Select, _) | (Shl, 0) => true,
        (Popcount | BitLength, _) => u64::try_from(operand).is_ok(),
        _ => i64::try_from(operand).is_ok(),
    }
}

/// A conversion saturates, so its result is exact only short of the ends.
fn truncated(value: f64, room: Room) -> Outcome {
    let end = match room {
        Room::Host => i128::MAX as f64,
        Room::Kernel => i64::MAX as f64,
    };
    exact((value.is_nan() || value.abs() < end).then_some(value as i128))
}

fn unary(op: LaunchOp, operand: Number) -> Outcome {
    use Number::{Bool, Float, Integer};
    match (op, operand) {
        (LaunchOp::Neg, Integer(a)) => exact(a.checked_neg()),
        (LaunchOp::Abs, Integer(a)) => exact(a.checked_abs()),
        (LaunchOp::Not, Integer(a)) => Ok(Integer(!a)),
        (LaunchOp::Popcount, Integer(a @ 0..)) => Ok(Integer(a.count_ones().into())),
        (LaunchOp::BitLength, Integer(a @ 0..)) => Ok(Integer((128 - a.leading_zeros()).into())),
        (LaunchOp::ToFloat, Integer(a)) => Ok(Float(a as f64)),
        (LaunchOp::Neg, Float(a)) => Ok(Float(-a)),
        (LaunchOp::Abs, Float(a)) => Ok(Float(a.abs())),
        (LaunchOp::Not, Bool(a)) => Ok(Bool(!a)),
        (LaunchOp::ToInteger, Bool(a)) => Ok(Integer(a.into())),
        (LaunchOp::ToInteger, Integer(_)) | (LaunchOp::ToFloat, Float(_)) => Ok(operand),
        _ => Err(Failure::Malformed),
    }
}

fn integers(op: LaunchOp, a: i128, b: i128) -> Outcome {
    // A count is read as unsigned, so a negative one is past every width.
    let count = u32::try_from(b).unwrap_or(u32::MAX);
    exact(match op {
        LaunchOp::Div | LaunchOp::Rem if b == 0 => return Err(Failure::DivisionByZero),
        LaunchOp::Add => a.checked_add(b),
        LaunchOp::Sub => a.checked_sub(b),
        LaunchOp::Mul => a.checked_mul(b),
        LaunchOp::Div => a.checked_div(b),
        LaunchOp::Rem => Some(a.wrapping_rem(b)),
        LaunchOp::Min => Some(a.min(b)),
        LaunchOp::Max => Some(a.max(b)),
        LaunchOp::Shl => Some(a.unbounded_shl(count)).filter(|r| r.unbounded_shr(count) == a),
        LaunchOp::Shr => Some(a.unbounded_shr(count)),
        LaunchOp::And => Some(a & b),
        LaunchOp::Or => Some(a | b),
        LaunchOp::Xor => Some(a ^ b),
        _ => return compare(op, a, b),
    })
}

fn floats(op: LaunchOp, a: f64, b: f64) -> Outcome {
    Ok(Number::Float(match op {
        LaunchOp::Add => a + b,
        LaunchOp::Sub => a - b,
        LaunchOp::Mul => a * b,
        LaunchOp::Div => a / b,
        LaunchOp::Rem => a % b,
        LaunchOp::Min => a.min(b),
        LaunchOp::Max => a.max(b),
        _ => return compare(op, a, b),
    }))
}

fn bools(op: LaunchOp, a: bool, b: bool) -> Outcome {
    match op {
        LaunchOp::And => Ok(Number::Bool(a & b)),
        LaunchOp::Or => Ok(Number::Bool(a | b)),
        LaunchOp::Xor => Ok(Number::Bool(a ^ b)),
        _ => compare(op, a, b),
    }
}

fn compare<T: PartialOrd>(op: LaunchOp, a: T, b: T) -> Outcome {
    Ok(Number::Bool(match op {
        LaunchOp::Eq => a == b,
        LaunchOp::Ne => a != b,
        LaunchOp::Lt => a < b,
        LaunchOp::Le => a <= b,
        _ => return Err(Failure::Malformed),
    }))
}

fn exact(result: Option<i128>) -> Outcome {
    result.map(Number::Integer).ok_or(Failure::TooLarge)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(op: LaunchOp, a: i128, b: i128) -> Outcome {
        let operands = vec![LaunchExpr::Integer(a), LaunchExpr::Integer(b)];
        evaluate(&LaunchExpr::Apply(op, operands), Room::Host, &|_, _, _| {
            Ok(0)
        })
    }

    #[test]
    fn integers_are_exact_or_refused() {
        let top = i128::from(u64::MAX);
        assert_eq!(apply(LaunchOp::Add, top, 1), Ok(Number::Integer(1 << 64)));
        assert_eq!(apply(LaunchOp::Div, -7, 2), Ok(Number::Integer(-3)));
        assert_eq!(apply(LaunchOp::Shl, 0, 500), Ok(Number::Integer(0)));
        assert_eq!(apply(LaunchOp::Shr, -5, 500), Ok(Number::Integer(-1)));
        assert_eq!(apply(LaunchOp::Mul, top, top), Err(Failure::TooLarge));
        assert_eq!(apply(LaunchOp::Shl, 1, 127), Err(Failure::TooLarge));
        assert_eq!(apply(LaunchOp::Shl, -1, 500), Err(Failure::TooLarge));
        assert_eq!(apply(LaunchOp::Rem, 1, 0), Err(Failure::DivisionByZero));
        assert_eq!(apply(LaunchOp::Select, 1, 0), Err(Failure::Malformed));
    }
}
