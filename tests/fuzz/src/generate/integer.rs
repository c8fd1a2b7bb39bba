//! Integer expressions, with the shapes that the optimiser looks for and near misses of them.

use kdsl_abi::Scalar;

use super::types::Type;
use super::{Generator, literal};

const BIT_COUNTS: [&str; 6] = [
    "popcount",
    "leading_zeros",
    "trailing_zeros",
    "reverse_bits",
    "ilog2",
    "abs",
];

impl Generator {
    pub(super) fn compound_integer(&mut self, scalar: Scalar) -> Option<String> {
        if self.percent(65) {
            return self.integer_arithmetic(&scalar.into());
        }
        self.apply(
            &[
                (3, |g, scalar| {
                    let inputs = [(); 3].map(|()| g.number(scalar));
                    Some(g.logic(&inputs, 3))
                }),
                (2, Self::funnel_shift),
                (2, Self::bit_field),
                (2, Self::wide_product),
                (2, Self::narrowed),
                (2, Self::nearly_cancelling),
                (2, |g, scalar| {
                    let (start, limit) = (g.counter_start(scalar), g.rng.usize(1..40));
                    Some(g.within(scalar, start, limit))
                }),
                (2, |g, scalar| {
                    let counter = g.pick_recent(g.scope.counters.clone())?;
                    Some(format!("({} as {scalar})", counter.name))
                }),
                (1, Self::byte_permutation),
                (2, Self::gathered_bytes),
                (2, Self::on_float_bits),
                (1, |g, scalar| {
                    let big = format!("({} << {})", g.rng.i64(..), g.rng.u32(..90));
                    Some(format!("(({big} / {}) as {scalar})", g.rng.u32(1..)))
                }),
            ],
            scalar,
        )
    }

    /// What applies to integers and, element by element, to arrays of them.
    pub(super) fn integer_arithmetic(&mut self, ty: &Type) -> Option<String> {
        self.apply(
            &[
                (8, |g, ty| g.binary(ty, &["+", "-", "*"])),
                (5, |g, ty| g.binary(ty, &["&", "|", "^"])),
                (4, |g, ty| {
                    let (value, operator) = (g.expression(ty), g.pick(&["<<", ">>"]));
                    Some(format!(
                        "({value} {operator} {})",
                        g.shift_count(ty.number()?)
                    ))
                }),
                (4, |g, ty| {
                    let (value, operator) = (g.expression(ty), g.pick(&["/", "%"]));
                    Some(format!("({value} {operator} {})", g.divisor(ty.number()?)))
                }),
                (5, Self::cast),
                (1, Self::bitcast),
                (2, |g, ty| {
                    let operator = if ty.number()?.is_signed() {
                        g.pick(&["-", "!"])
                    } else {
                        "!"
                    };
                    Some(format!("({operator}{})", g.expression(ty)))
                }),
                (2, |g, ty| g.builtin(ty, &BIT_COUNTS, 1)),
                (3, |g, ty| g.builtin(ty, &["min", "max", "mul_hi"], 2)),
                (1, |g, ty| g.builtin(ty, &["clamp"], 3)),
                (1, |g, ty| {
                    Some(format!(
                        "ceil_div({}, {})",
                        g.expression(ty),
                        g.divisor(ty.number()?)
                    ))
                }),
                (2, |g, ty| {
                    let (name, value) =
                        (g.pick(&["rotate_left", "rotate_right"]), g.expression(ty));
                    Some(format!("{name}({value}, {})", g.shift_count(ty.number()?)))
                }),
            ],
            ty,
        )
    }

    pub(super) fn shift_count(&mut self, shifted: Scalar) -> String {
        let (scalar, width) = (self.integer_type(), shifted.bits());
        match self.rng.u32(..10) {
            0 => self.number(scalar),
            1 => format!("({} & {})", self.number(scalar), width - 1),
            2 | 3 => self.below(scalar, width as usize + 3),
            4 | 5 => self
                .pick(&[0, 1, width / 2, width - 1, width, width + 1, 64, 65, 256])
                .to_string(),
            _ => self.rng.u32(..width).to_string(),
        }
    }

    pub(super) fn divisor(&mut self, scalar: Scalar) -> String {
        let constant = match self.rng.u32(..10) {
            0 | 1 => return format!("({} | 1)", self.number(scalar)),
            2 => return format!("max({}, 1)", self.number(scalar)),
            3..6 => self.pick(&[3, 5, 6, 7, 10, 14, 19, 100, 641, -1, -3, -7]),
            _ => self.edge_integer(scalar),
        };
        let is_zero = constant as u64 & scalar.mask() == 0;
        literal::integer(scalar, if is_zero { 1 } else { constant })
    }

    fn logic(&mut self, inputs: &[String], depth: u32) -> String {
        let value = if depth == 0 || self.percent(30) {
            self.pick(inputs)
        } else {
            let (left, right) = (self.logic(inputs, depth - 1), self.logic(inputs, depth - 1));
            self.fuel -= self.repeats * 3;
            format!("({left} {} {right})", self.pick(&["&", "|", "^"]))
        };
        if self.percent(25) {
            format!("(!{value})")
        } else {
            value
        }
    }

    fn funnel_shift(&mut self, scalar: Scalar) -> Option<String> {
        let high = self.leaf(&scalar.into());
        let low = if self.percent(65) {
            high.clone()
        } else {
            self.number(scalar)
        };
        let width = scalar.bits() + self.pick(&[0, 0, 0, 0, 1]);
        let count = match self.percent(65) {
            true => self.rng.u32(..=scalar.bits()).to_string(),
            false => self.below(Scalar::U32, width as usize + 2),
        };
        let join = self.pick(&["|", "|", "^", "+"]);
        Some(format!(
            "(({high} << {count}) {join} ({low} >> ({width} - {count})))"
        ))
    }

    fn bit_field(&mut self, scalar: Scalar) -> Option<String> {
        let value = self.number(scalar);
        let [first, second] = [(); 2].map(|()| self.rng.u32(..scalar.bits()) & !self.pick(&[0, 7]));
        let mask = literal::integer(scalar, (1 << second.max(1)) - 1);
        Some(match self.rng.u32(..5) {
            0 => format!("(({value} >> {first}) & {mask})"),
            1 => format!("(({value} << {first}) >> {second})"),
            2 => format!("(({value} >> {first}) << {second})"),
            3 => format!("({value} & !{})", self.pick(&[1, 3, 31])),
            _ => format!(
                "(({value} & {mask}) | ({} << {second}))",
                self.number(scalar)
            ),
        })
    }

    fn wide_product(&mut self, scalar: Scalar) -> Option<String> {
        let wide = Scalar::integer(self.pick(&[4, 8, 8]), self.rng.bool());
        let narrow = Scalar::integer(wide.bytes() / 2, self.rng.bool());
        let left = format!("({} as {wide})", self.number(narrow));
        let right = match self.rng.u32(..4) {
            0 => self.literal(&wide.into()),
            _ => format!("({} as {wide})", self.number(narrow)),
        };
        let sum = format!("({left} * {right} + {})", self.operand(&wide.into()));
        Some(format!(
            "(({sum} >> {}) as {scalar})",
            self.pick(&[0, 0, narrow.bits()])
        ))
    }

    /// Arithmetic in another type, which wraps where this one would not.
    fn narrowed(&mut self, scalar: Scalar) -> Option<String> {
        let other = Scalar::integer(self.pick(&[1, 2, 4, 8]), self.rng.bool());
        let (value, operand) = (self.number(scalar), self.operand(&other.into()));
        Some(format!(
            "((({value} as {other}) {} {operand}) as {scalar})",
            self.pick(&["+", "-", "*"])
        ))
    }

    /// Two operators with an operand in common, as in the identities of algebra.
    fn nearly_cancelling(&mut self, scalar: Scalar) -> Option<String> {
        let (a, b) = (self.number(scalar), self.leaf(&scalar.into()));
        let (divisor, count) = (self.divisor(scalar), self.shift_count(scalar));
        let [first, second] = [(); 2].map(|()| self.pick(&["+", "-", "*", "&", "|", "^"]));
        Some(match self.rng.u32(..6) {
            0 => format!("(({a} * {divisor}) {} {divisor})", self.pick(&["/", "%"])),
            1 => format!("({b} - {b} / {divisor} * {divisor})"),
            2 => format!("(({a} << {count}) >> {count})"),
            3 => format!("({b} {first} ({a} {second} {b}))"),
            4 => format!("((({b} + {a}) < {b}) as {scalar})"),
            _ => format!("(({a} {first} {b}) {second} {b})"),
        })
    }

    /// Bytes of two values moved about with shifts and masks. They may land on each other.
    fn gathered_bytes(&mut self, scalar: Scalar) -> Option<String> {
        let sources = [(); 2].map(|()| self.leaf(&scalar.into()));
        let count = self.rng.u32(2..=4);
        self.fuel -= self.repeats * 2 * i64::from(count);
        let bytes: Vec<_> = (0..count)
            .map(|byte| {
                let [from, anywhere] = [(); 2].map(|()| 8 * self.rng.u32(..scalar.bytes()));
                let (source, to) = (
                    self.pick(&sources),
                    self.pick(&[8 * byte, 8 * byte, anywhere]),
                );
                match self.rng.u32(..4) {
                    0 => format!(
                        "(({source} >> {from}) as {} as {scalar} << {to})",
                        self.pick(&["u8", "u8", "i8"])
                    ),
                    1 => format!("({source} {} {from})", self.pick(&["<<", ">>"])),
                    _ => format!(
                        "((({source} >> {from}) & {}) << {to})",
                        literal::integer(scalar, 0xFF)
                    ),
                }
            })
            .collect();
        Some(format!(
            "({})",
            bytes.join(self.pick(&[" | ", " | ", " ^ ", " + "]))
        ))
    }

    /// Arithmetic on the bits of a converted or computed float, whose ops look like integer ones.
    fn on_float_bits(&mut self, scalar: Scalar) -> Option<String> {
        let float = self.pick(&[Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64]);
        let bits = Scalar::integer(float.bytes(), self.rng.bool());
        let value = if self.rng.bool() {
            let source = self.pick(&[Scalar::U32, Scalar::I32, Scalar::U8]);
            format!("{} as {float}", self.number(source))
        } else {
            // Every `i16` is finite as a float, so no NaN comes of these.
            let [a, b] = [(); 2].map(|()| self.number(Scalar::I16));
            format!("{a} as {float} {} {b} as {float}", self.pick(&["*", "+"]))
        };
        let value = format!("bitcast::<{bits}>({value})");
        let result = match self.rng.u32(..4) {
            0 => format!("{value} << {}", self.rng.u32(1..16)),
            1 => format!("{value} * {}", self.rng.u32(3..100)),
            2 => format!("{value} + {}", self.number(bits)),
            _ => format!("{value} as {}", self.pick(&["u8", "i8", "i16"])),
        };
        Some(format!("(({result}) as {scalar})"))
    }

    fn byte_permutation(&mut self, scalar: Scalar) -> Option<String> {
        let (a, b) = (self.number(Scalar::U32), self.number(Scalar::U32));
        let selector = match self.rng.bool() {
            true => format!("{:#06x}", self.rng.u16(..)),
            false => self.number(Scalar::U32),
        };
        Some(format!("(byte_perm({a}, {b}, {selector}) as {scalar})"))
    }
}
