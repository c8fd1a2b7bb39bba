//! The commonest float instructions in one pass over the lanes, where the general form
//! makes several. They round to nearest, and take no modifier that changes a value.

use bytemuck::cast;
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::float_operation::FloatOperation;
use crate::decode::{Decoded, Decoder};
use crate::float::{
    Format, Rounding, f32_bits, f32_rounded_to_odd, f32_to_bf16, sum_rounded_to_odd,
};
use crate::lanes::{WARP_SIZE, per_lane};
use crate::types::Type;

const HALVES: usize = 2 * WARP_SIZE;

/// The words of a warp, as their halves.
type Halves = [u16; HALVES];

/// `None` where there is no fast form.
pub fn sum_or_product(d: &mut Decoder<'_>, op: FloatOperation, mode: Rounding) -> Option<Decoded> {
    let ty = plain_type(op, mode)?;
    let fused = |[a, b, c]: [f32; 3]| sum_rounded_to_odd(f64::from(a) * f64::from(b), c.into());
    Some(match (op.format, ty.is_pair, d.name) {
        (Format::F32, false, "add") => singles(d, ty, |[a, b]| a + b),
        (Format::F32, false, "sub") => singles(d, ty, |[a, b]| a - b),
        (Format::F32, false, "mul") => singles(d, ty, |[a, b]| a * b),
        (Format::F32, false, _) => singles(d, ty, move |terms| fused(terms) as f32),
        (Format::F64, _, "add") => doubles(d, ty, |[a, b]| a + b),
        (Format::F64, _, "sub") => doubles(d, ty, |[a, b]| a - b),
        (Format::F64, _, "mul") => doubles(d, ty, |[a, b]| a * b),
        (Format::F64, _, _) => doubles(d, ty, |[a, b, c]| a.mul_add(b, c)),
        (Format::F16, _, "add") => halves(d, ty, |[a, b]| a + b),
        (Format::F16, _, "sub") => halves(d, ty, |[a, b]| a - b),
        (Format::F16, _, "mul") => halves(d, ty, |[a, b]| a * b),
        (Format::F16, _, _) => halves(d, ty, |[a, b, c]| single_sum_rounded_to_odd(a * b, c)),
        (Format::Bf16, _, "add") => bfloats(d, ty, |[a, b]| a + b),
        (Format::Bf16, _, "sub") => bfloats(d, ty, |[a, b]| a - b),
        (Format::Bf16, _, "mul") => bfloats(d, ty, |[a, b]| a * b),
        (Format::Bf16, _, _) => bfloats(d, ty, move |terms| f32_rounded_to_odd(fused(terms))),
        _ => return None,
    })
}

/// `None` where there is no fast form.
pub fn quotient_or_root(
    d: &mut Decoder<'_>,
    op: FloatOperation,
    mode: Rounding,
) -> Option<Decoded> {
    let ty = plain_type(op, mode)?;
    Some(match (op.format, ty.is_pair, d.name) {
        (Format::F32, false, "div") => singles(d, ty, |[a, b]| a / b),
        (Format::F32, false, "sqrt") => singles(d, ty, |[a]| a.sqrt()),
        (Format::F32, false, "rcp") => singles(d, ty, |[a]| a.recip()),
        _ => return None,
    })
}

/// For a type of at most 32 bits. The lower key wins, and a NaN has the highest.
pub fn min_max(d: &mut Decoder<'_>, ty: Type, format: Format, wants_max: bool) -> Decoded {
    macro_rules! choose {
        ($int:ty) => {{
            let (infinity, reversal) = (format.infinity() as $int, -<$int>::from(wants_max));
            let key = move |bits: $int| match bits & <$int>::MAX > infinity {
                true => <$int>::MAX,
                false => bits ^ (bits >> (<$int>::BITS - 1) & <$int>::MAX) ^ reversal,
            };
            // Undoing the key of a NaN would not give a NaN.
            move |a: $int, b: $int| match key(a).min(key(b)) {
                <$int>::MAX => <$int>::MAX,
                key => key ^ reversal ^ ((key ^ reversal) >> (<$int>::BITS - 1) & <$int>::MAX),
            }
        }};
    }
    if format == Format::F32 {
        let choose = choose!(i32);
        d.map(ty, [ty; 2], move |[a, b]| {
            u64::from(choose(a as i32, b as i32) as u32)
        })
    } else {
        let choose = choose!(i16);
        on_16_bits(d, ty, move |[a, b]| choose(a as i16, b as i16) as u16)
    }
}

fn plain_type(op: FloatOperation, mode: Rounding) -> Option<Type> {
    (op.is_plain() && mode == Rounding::Nearest).then_some(op.ty)
}

fn singles<const N: usize>(
    d: &mut Decoder<'_>,
    ty: Type,
    op: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
) -> Decoded {
    d.map(ty, [ty; N], move |bits| {
        f32_bits(op(bits.map(|it| f32::from_bits(it as u32)))).into()
    })
}

fn doubles<const N: usize>(
    d: &mut Decoder<'_>,
    ty: Type,
    op: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
) -> Decoded {
    d.map(ty, [ty; N], move |bits| {
        op(bits.map(f64::from_bits)).to_bits()
    })
}

/// Whole slices convert with the host's own instructions.
fn halves<const N: usize>(
    d: &mut Decoder<'_>,
    ty: Type,
    op: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
) -> Decoded {
    on_rows_of_halves(d, ty, move |rows: &[Halves; N], results| {
        let mut operands = [[0.0; HALVES]; N];
        for (values, row) in operands.iter_mut().zip(rows) {
            row.reinterpret_cast::<f16>().convert_to_f32_slice(values);
        }
        let mut values = [0.0; HALVES];
        for (i, value) in values.iter_mut().enumerate() {
            *value = f32::from_bits(f32_bits(op(std::array::from_fn(|at| operands[at][i]))));
        }
        (results.reinterpret_cast_mut::<f16>()).convert_from_f32_slice(&values);
    })
}

fn bfloats<const N: usize>(
    d: &mut Decoder<'_>,
    ty: Type,
    op: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
) -> Decoded {
    on_16_bits(d, ty, move |bits: [u16; N]| {
        let operands = std::array::from_fn(|at| f32::from_bits(u32::from(bits[at]) << 16));
        f32_to_bf16(op(operands)) as u16
    })
}

/// Applies `op` to a 16-bit type, or to both halves of a pair.
fn on_16_bits<const N: usize>(
    d: &mut Decoder<'_>,
    ty: Type,
    op: impl Fn([u16; N]) -> u16 + Send + Sync + 'static,
) -> Decoded {
    on_rows_of_halves(d, ty, move |rows: &[Halves; N], results| {
        for (i, result) in results.iter_mut().enumerate() {
            *result = op(std::array::from_fn(|at| rows[at][i]));
        }
    })
}

/// Computes both halves of every word, in one flat loop that vectorises.
fn on_rows_of_halves<const N: usize>(
    d: &mut Decoder<'_>,
    ty: Type,
    op: impl Fn(&[Halves; N], &mut Halves) + Send + Sync + 'static,
) -> Decoded {
    d.map_rows(ty, [ty; N], move |rows| {
        let operands = std::array::from_fn(|at| cast(per_lane(|lane| rows[at][lane] as u32)));
        let mut results = [0; HALVES];
        op(&operands, &mut results);
        let words: [u32; WARP_SIZE] = cast(results);
        per_lane(|lane| words[lane].into())
    })
}

/// [`sum_rounded_to_odd`] in `f32`, which holds any product of two `f16` exactly.
#[inline]
fn single_sum_rounded_to_odd(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let is_inexact = u32::from(error.abs() > 0.0);
    let was_rounded_away = (error.to_bits() ^ sum.to_bits()) >> 31 & is_inexact;
    f32::from_bits((sum.to_bits() - was_rounded_away) | is_inexact)
}
