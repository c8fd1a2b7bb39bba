//! `matrix[i / width][i % width]` is element `i` of the whole matrix, and needs no division.

use kdsl_abi::Scalar;
use kdsl_ir::{Op, Value};

use super::terms::{Term, Terms, is_small};
use crate::rewriter::Rewriter;

/// Makes one term of each quotient and its remainder, where the divisor is the length of a row.
pub fn merge_quotients(rewriter: &mut Rewriter, terms: &mut Terms, multiples: &[Term]) {
    for inner in (1..terms.len()).rev() {
        let (row, column) = (terms[inner - 1], terms[inner]);
        if let Some(whole) = dividend(rewriter, row, column)
            && !may_have_wrapped(rewriter, row, whole, multiples)
        {
            terms.remove(inner);
            terms[inner - 1] = Term {
                index: as_index(rewriter, whole),
                ..column
            };
        }
    }
}

/// In `matrix[i / width + 1]` with a width of 1, the quotient may be all ones and stand for -1.
fn may_have_wrapped(rewriter: &Rewriter, row: Term, whole: Value, multiples: &[Term]) -> bool {
    let adds_rows = |term: &Term| Some(term.index) == row.stride && term.scale.cast_signed() > 0;
    let is_extended = rewriter.scalar(row.index) == Scalar::I32;
    is_extended && multiples.iter().any(adds_rows) && !is_small(rewriter, whole)
}

/// An index has 64 bits, or 32 and is below 2^31, so a loop can step its address without a wrap.
/// A dividend promises neither.
fn as_index(rewriter: &mut Rewriter, whole: Value) -> Value {
    let is_narrow = rewriter.scalar(whole).bits() <= 32 && is_small(rewriter, whole);
    let ty = if is_narrow { Scalar::U32 } else { Scalar::U64 };
    rewriter.hoisted(|rewriter| rewriter.convert(whole, ty))
}

fn dividend(rewriter: &Rewriter, row: Term, column: Term) -> Option<Value> {
    let [quotient, remainder] = [row, column].map(|term| unconverted(rewriter, term.index));
    let (whole, matches) = match rewriter.function.operation(remainder)? {
        (Op::Rem, &[whole, width]) => (
            whole,
            rewriter.operands(quotient, Op::Div)? == [whole, width]
                && match rewriter.function.as_constant(width) {
                    Some(width) => is_row_of(row, column, width),
                    None => is_row_of_run_time(rewriter, row, column, width),
                },
        ),
        (Op::And, &[whole, mask]) => {
            let width = rewriter.function.as_constant(mask)?.checked_add(1)?;
            let shifted = rewriter.constant_operand(quotient, Op::Shr)?;
            let divides = width.is_power_of_two() && shifted == (whole, width.ilog2().into());
            (whole, divides && is_row_of(row, column, width))
        }
        _ => return None,
    };
    (matches && !rewriter.scalar(whole).is_signed()).then_some(whole)
}

fn is_row_of(row: Term, column: Term, width: u64) -> bool {
    row.stride == column.stride && row.scale == column.scale.wrapping_mul(width)
}

fn is_row_of_run_time(rewriter: &Rewriter, row: Term, column: Term, width: Value) -> bool {
    let stride = row.stride.map(|stride| unconverted(rewriter, stride));
    column.stride.is_none() && row.scale == column.scale && stride == Some(width)
}

/// An index in bounds, and a length, are the same number in every type that is no narrower.
fn unconverted(rewriter: &Rewriter, value: Value) -> Value {
    match rewriter.operands(value, Op::Convert) {
        Some([inner])
            if rewriter.scalar(inner).is_integer()
                && rewriter.scalar(inner).bits() <= rewriter.scalar(value).bits() =>
        {
            inner
        }
        _ => value,
    }
}
