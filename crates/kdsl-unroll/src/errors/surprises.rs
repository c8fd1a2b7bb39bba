//! Warnings of rules that give a number a type or a value which its author may not expect.

use std::collections::BTreeMap;

use kdsl_abi::{Diagnostic, Scalar, Span};
use kdsl_ir::{InstKind, Op};
use rustc_hash::FxHashSet;

use super::types::shown_number;
use crate::evaluator::Evaluator;
use crate::typing::Ty;
use crate::value::{Cell, Operand, Val};

#[derive(Default)]
pub struct Surprises {
    /// Each `int` that is shifted left by a narrow count, and whether that has been warned of.
    shifts: BTreeMap<Span, bool>,
    /// The constants that lose digits in a table of `f32`, by their declared names.
    rounded_tables: FxHashSet<Span>,
    /// Each run-time index into one of them where nothing asks for `f32`, with that name.
    rounded_reads: BTreeMap<Span, Span>,
}

impl Evaluator<'_> {
    /// In `shift`, the `int` `number` takes the type of `count`.
    pub fn note_shifted_int(&mut self, number: Span, count: &Operand, hint: Ty, shift: Span) {
        let own = self.types().leaf(count.value.ty).scalar();
        let Some(own) = own.filter(|own| own.bytes() < 4) else {
            return;
        };
        // Any other integer type that is expected makes it an error.
        let is_expected = (self.types().leaf(hint).scalar()).is_some_and(Scalar::is_integer);
        let is_warned = self.surprises.shifts.entry(shift).or_default();
        if is_expected || std::mem::replace(is_warned, true) {
            return;
        }
        let (number, bits) = (self.excerpt(number), own.bits());
        let typed = |ty: &str| match number.bytes().all(|digit| digit.is_ascii_digit()) {
            true => format!("{number}{ty}"),
            false => format!("({number} as {ty})"),
        };
        let title = format!("this shift has the type of its count, `{own}`");
        let warning = Diagnostic::warning("narrow-shift", title)
            .label(shift, format!("so it keeps only {bits} bits"))
            .help(format!(
                "give the number a type: `{} << ..`, or `{} << ..` if that is meant",
                typed("u32"),
                typed(own.name())
            ));
        self.warn(warning);
    }

    /// These operands must have one type, so a shift among them may have been meant to be narrow.
    #[inline]
    pub fn note_meeting<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand>) {
        if self.surprises.shifts.is_empty() {
            return;
        }
        let (mut shifts, mut is_expected) = (Vec::new(), false);
        for operand in operands {
            let is_typed = self.types().leaf(operand.value.ty).scalar().is_some();
            match self.leading(&self.surprises.shifts, operand.span).next() {
                Some((&shift, _)) => shifts.push(shift),
                None => is_expected |= is_typed,
            }
        }
        for shift in shifts.into_iter().filter(|_| is_expected) {
            self.session.warnings.remove(&(shift, "narrow-shift"));
        }
    }

    /// The untyped number at `span` has become the float `typed`.
    #[inline]
    pub fn note_rounded(&mut self, number: &Cell, typed: &Cell, span: Span) {
        let is_infinite = |cell: &Cell| cell.number().is_some_and(f64::is_infinite);
        let was_finite = !matches!(number, Cell::Float(_)) || !is_infinite(number);
        if let Some(scalar) = typed.scalar().filter(|_| is_infinite(typed) && was_finite) {
            let title = format!("{} is too large for `{scalar}`", shown_number(number));
            let warning = Diagnostic::warning("float-overflow", title)
                .label(span, "it becomes infinite")
                .help(format!(
                    "use a wider type, or write `{scalar}::MAX` or `{scalar}::INFINITY`"
                ))
                .help(format!("if this is meant, convert it with `as {scalar}`"));
            self.warn(warning);
        }
    }

    /// The constant `name` is put in memory as `typed`.
    pub fn note_table(&mut self, name: Span, constant: &Val, typed: &Val) {
        let is_rounded = |(exact, own): (&Cell, &Cell)| {
            own.scalar() == Some(Scalar::F32)
                && exact.number().is_some_and(f64::is_finite)
                && exact.number() != own.number()
        };
        if constant.cells.iter().zip(&typed.cells).any(is_rounded) {
            self.surprises.rounded_tables.insert(name);
        }
    }

    /// At `span` the constant `name` takes a run-time index, and default types.
    pub fn note_default_read(&mut self, name: Span, span: Span) {
        if self.surprises.rounded_tables.contains(&name) {
            self.surprises.rounded_reads.insert(span, name);
        }
    }

    /// `operand` is converted to `to` by the cast at `span`.
    pub fn note_cast(&mut self, operand: &Operand, to: Ty, span: Span) {
        if to == self.types().leaf(operand.value.ty) {
            if let Some((&shift, _)) = self.leading(&self.surprises.shifts, operand.span).next() {
                self.session.warnings.remove(&(shift, "narrow-shift"));
            }
            if let Some((read, _)) = self.rounded_read(&operand.value) {
                self.surprises.rounded_reads.remove(&read);
            }
        } else if to == Scalar::F64.into()
            && let Some((_, table)) = self.rounded_read(&operand.value)
        {
            let name = self.excerpt(table);
            let title = format!("`{name}` is rounded to `f32` before it becomes `f64`");
            let warning = Diagnostic::warning("rounded-table", title)
                .label(span, "the type of a cast does not reach its operand")
                .label(table, "at a run-time index its numbers are `f32` by default")
                .help(format!(
                    "declare `{name}` with a type, whose numbers are `f64`, or `f32` if that is meant"
                ));
            self.warn(warning);
        }
    }

    /// The entry of `rounded_reads` that `value` was loaded by, with or without a change of sign.
    fn rounded_read(&self, value: &Val) -> Option<(Span, Span)> {
        let (function, reads) = (&self.code.function, &self.surprises.rounded_reads);
        let Some(&Cell::Runtime(Scalar::F32, value)) = value.cells.first() else {
            return None;
        };
        let mut source = function.definition(value).filter(|_| !reads.is_empty())?;
        if source.kind == InstKind::Op(Op::Neg) {
            source = function.definition(source.args[0])?;
        }
        let (&read, &table) = self.leading(reads, source.span).next()?;
        matches!(source.kind, InstKind::Load(_)).then_some((read, table))
    }
}
