//! Remembers what took `i32` or `f32` for want of a type, since that is the cause of a later mismatch.

use std::collections::BTreeMap;

use kdsl_abi::{Diagnostic, Scalar, Span};
use kdsl_grammar::ast::LocalId;
use rustc_hash::FxHashMap;

use super::types::shown_number;
use crate::evaluator::{Evaluator, Stop};
use crate::typing::Ty;
use crate::value::Cell;

#[derive(Default)]
pub struct Defaults {
    /// Each with its type, and whether a suffix on its first value would change that.
    pub variables: FxHashMap<LocalId, (Ty, bool)>,
    /// By the condition of a run-time `if`, or by a constant with its run-time index.
    pub expressions: BTreeMap<Span, Defaulted>,
}

#[derive(Clone, Copy)]
pub struct Defaulted {
    pub leaf: Ty,
    /// Where the constant is declared.
    pub constant: Option<Span>,
}

impl Evaluator<'_> {
    /// Whether untyped numbers of type `loose` have become `settled` for want of a hint.
    pub fn is_default(&self, loose: Ty, settled: Ty, hint: Ty) -> bool {
        let [loose, settled, hint] = [loose, settled, hint].map(|ty| self.types().leaf(ty));
        loose != settled && settled != hint
    }

    /// The default that gives the source at `span` its type `ty`, by standing first in it.
    fn leading_default(&self, span: Span, ty: Ty) -> Option<Defaulted> {
        self.leading(&self.defaults.expressions, span)
            .map(|(_, own)| *own)
            .find(|own| own.leaf == self.types().leaf(ty))
    }

    /// The entries whose source stands first in that at `span`.
    pub(super) fn leading<'m, T>(
        &self,
        entries: &'m BTreeMap<Span, T>,
        span: Span,
    ) -> impl Iterator<Item = (&'m Span, &'m T)> + use<'m, T> {
        let text = self.program.sources.text(span);
        let is_prefix = |c: char| "(!-".contains(c) || c.is_whitespace();
        let rest = text.trim_start_matches(is_prefix);
        let rest = rest.strip_prefix("if ").unwrap_or(rest);
        let last = span.end - rest.len() as u32;
        let first = Span {
            end: span.start,
            ..span
        };
        entries.range(
            first..=Span {
                start: last,
                ..span
            },
        )
    }

    /// Adds the way out, where the type `found` at `span` is a default and `wanted` would have served.
    pub fn explain_default(
        &self,
        error: Diagnostic,
        span: Span,
        found: Ty,
        wanted: Ty,
    ) -> Diagnostic {
        let wanted_leaf = self.number_in(wanted);
        let Some(source) = self
            .leading_default(span, found)
            .filter(|_| wanted_leaf.scalar().is_some())
        else {
            return self.explain_variable(error, self.defaulted_in(span, found), wanted);
        };
        let (name, own) = (self.type_name(wanted_leaf), self.type_name(source.leaf));
        let (error, help) = match source.constant {
            Some(constant) => (
                error.label(
                    constant,
                    format!("at a run-time index its numbers are `{own}` by default"),
                ),
                format!(
                    "declare `{}` with a type, whose numbers are `{name}`",
                    self.excerpt(constant)
                ),
            ),
            None => (
                error.note(format!(
                    "the arms of a run-time `if` are `{own}` by default"
                )),
                format!("give an arm its type, like `{}`", zero_of(wanted_leaf)),
            ),
        };
        with_first_help(error, help, source.leaf, wanted_leaf)
    }

    /// The same for a variable, if its type is a default.
    pub fn explain_variable(
        &self,
        error: Diagnostic,
        local: Option<LocalId>,
        wanted: Ty,
    ) -> Diagnostic {
        let Some((&local, &(ty, takes_suffix))) =
            local.and_then(|local| self.defaults.variables.get_key_value(&local))
        else {
            return error;
        };
        let (name, leaf, wanted_leaf) = (
            self.local_name(local),
            self.number_in(ty),
            self.number_in(wanted),
        );
        let example = if takes_suffix && wanted_leaf.is_number() && leaf.is_number() {
            format!("with a first value like `{}`", zero_of(wanted_leaf))
        } else if self.types().has_layout(wanted)
            && wanted != Ty::BOOL
            && self.types().cells(wanted) == self.types().cells(ty)
        {
            format!("as in `{name}: {}`", self.type_name(wanted))
        } else {
            return error;
        };
        let error = error.label(
            self.ast.locals[local].span,
            format!("`{name}` is `{}` by default", self.type_name(ty)),
        );
        let help = format!("give `{name}` its type where it is declared, {example}");
        with_first_help(error, help, leaf, wanted_leaf)
    }

    /// An `int` that is too large for the `i32` that it becomes where nothing gives a type.
    pub fn too_large_for_default(&mut self, cell: &Cell, span: Span) -> Stop {
        let number = cell.integer().unwrap_or(0);
        let holds = |scalar: &Scalar| (scalar.range().0..=scalar.range().1).contains(&number);
        let help = match [Scalar::U32, Scalar::U64, Scalar::I64]
            .into_iter()
            .find(holds)
        {
            Some(scalar) => format!("give the number a type, as in `{number}{scalar}`"),
            None => "only an `int` holds it: write `: int`, and keep it known".to_owned(),
        };
        let title = format!("{} does not fit in `i32`", shown_number(cell));
        let error = Diagnostic::error("type-mismatch", title)
            .label(span, "nothing gives this a type, so it is `i32` by default")
            .help(help);
        self.fail(error)
    }

    /// A variable that this source mentions, whose type `ty` was a default.
    fn defaulted_in(&self, span: Span, ty: Ty) -> Option<LocalId> {
        let text = self.program.sources.text(span);
        let is_mentioned = |local: LocalId| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == self.local_name(local))
        };
        let candidates = self
            .defaults
            .variables
            .iter()
            .filter(|&(&local, &(own, _))| {
                let declared = self.ast.locals[local].span;
                self.number_in(own) == self.number_in(ty)
                    && declared.file == span.file
                    && declared.start < span.start
                    && is_mentioned(local)
            });
        candidates.map(|(&local, _)| local).max()
    }

    /// What is inside a reference and all the levels of an array.
    fn number_in(&self, ty: Ty) -> Ty {
        self.types().leaf(self.types().referent(ty).unwrap_or(ty))
    }
}

/// Between two integers or two floats, the cast that `error` offers would only hide the mistake.
fn with_first_help(mut error: Diagnostic, help: String, found: Ty, wanted: Ty) -> Diagnostic {
    if found.is_float() == wanted.is_float() {
        error.helps.clear();
    }
    error.helps.insert(0, help);
    error
}

fn zero_of(ty: Ty) -> String {
    match ty.scalar() {
        Some(scalar) if scalar.is_float() => format!("0.0{scalar}"),
        Some(scalar) => format!("0{scalar}"),
        None => "0.0".to_owned(),
    }
}
