//! Actions that build expressions.

use kdsl_abi::Span;

use super::Builder;
use crate::ast::*;
use crate::{literal, syntax_error};

/// The arguments of a call, and its closing parenthesis.
pub type Arguments = (Vec<ExprId>, Span);

impl Builder<'_> {
    pub fn number(&mut self, span: Span) -> ExprId {
        let kind = literal::number(self.text(span), span).unwrap_or_else(|error| {
            self.errors.push(*error);
            ExprKind::Error
        });
        self.expr(kind, span)
    }

    pub fn path_expr(&mut self, path: PathId) -> ExprId {
        self.expr(ExprKind::Path(path), self.ast.paths[path].span)
    }

    pub fn shorthand(&mut self, name: Ident) -> (Ident, ExprId) {
        let path = self.path(self.start_path(name));
        (name, self.path_expr(path))
    }

    pub fn struct_literal(
        &mut self,
        path: PathId,
        fields: Vec<(Ident, ExprId)>,
        end: Span,
    ) -> ExprId {
        self.expr(
            ExprKind::Struct { path, fields },
            self.ast.paths[path].span.to(end),
        )
    }

    /// The grammar reads the splice `..a` as a range.
    pub fn array(&mut self, elements: Vec<ExprId>, span: Span) -> ExprId {
        let element = |value| match self.ast.exprs[value].kind {
            ExprKind::Range {
                start: None,
                end: Some(value),
                inclusive: false,
            } => Element {
                value,
                spliced: true,
            },
            _ => Element {
                value,
                spliced: false,
            },
        };
        let elements = elements.into_iter().map(element).collect();
        self.expr(ExprKind::Array(elements), span)
    }

    pub fn unary(&mut self, start: Span, op: UnaryOp, operand: ExprId) -> ExprId {
        let span = start.to(self.span(operand));
        // Two negations are well formed, but C's `a[--i]` would silently read `a[i]`. What does
        // not start with a name, as `--1` does not, is no such slip.
        let negated = self.text(span).strip_prefix("--");
        if negated.is_some_and(|rest| {
            rest.starts_with(|first: char| first.is_alphabetic() || "_*".contains(first))
        }) {
            let error = syntax_error("kdsl has no `--`")
                .label(span, "this negates twice, and changes nothing");
            self.errors
                .push(error.help("write `x -= 1;` as a statement of its own"));
        }
        self.expr(ExprKind::Unary(op, operand), span)
    }

    pub fn borrow(&mut self, start: Span, mutable: bool, place: ExprId) -> ExprId {
        self.expr(
            ExprKind::Borrow { mutable, place },
            start.to(self.span(place)),
        )
    }

    pub fn binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        self.infix(ExprKind::Binary(op, left, right), left, right)
    }

    pub fn logical(&mut self, is_and: bool, left: ExprId, right: ExprId) -> ExprId {
        self.infix(
            ExprKind::Logical {
                is_and,
                left,
                right,
            },
            left,
            right,
        )
    }

    pub fn assign(&mut self, op: Option<BinaryOp>, target: ExprId, value: ExprId) -> ExprId {
        self.infix(ExprKind::Assign { op, target, value }, target, value)
    }

    pub fn range(
        &mut self,
        start: Option<ExprId>,
        (op, inclusive): (Span, bool),
        end: Option<ExprId>,
    ) -> ExprId {
        let [first, last] = [start, end].map(|bound| bound.map_or(op, |bound| self.span(bound)));
        self.expr(
            ExprKind::Range {
                start,
                end,
                inclusive,
            },
            first.to(last),
        )
    }

    pub fn cast(&mut self, value: ExprId, ty: TypeId) -> ExprId {
        self.postfix(ExprKind::Cast(value, ty), value, self.ast.types[ty].span)
    }

    pub fn field(&mut self, base: ExprId, name: Ident) -> ExprId {
        self.postfix(ExprKind::Field(base, name), base, name.span)
    }

    pub fn index(&mut self, base: ExprId, dynamic: bool, index: ExprId, end: Span) -> ExprId {
        self.postfix(
            ExprKind::Index {
                base,
                index,
                dynamic,
            },
            base,
            end,
        )
    }

    pub fn call(&mut self, callee: ExprId, (arguments, end): Arguments) -> ExprId {
        self.postfix(ExprKind::Call(callee, arguments), callee, end)
    }

    pub fn method_call(
        &mut self,
        receiver: ExprId,
        method: Segment,
        (arguments, end): Arguments,
    ) -> ExprId {
        self.postfix(
            ExprKind::MethodCall {
                receiver,
                method,
                arguments,
            },
            receiver,
            end,
        )
    }

    pub fn closure(
        &mut self,
        (start, params): (Span, Vec<(PatternId, Option<TypeId>)>),
        result: Option<TypeId>,
        body: ExprId,
    ) -> ExprId {
        self.expr(
            ExprKind::Closure(Closure {
                params,
                result,
                body,
            }),
            start.to(self.span(body)),
        )
    }

    pub fn jump(
        &mut self,
        keyword: Span,
        label: Option<Ident>,
        value: Option<ExprId>,
        kind: ExprKind,
    ) -> ExprId {
        let end = value
            .map(|value| self.span(value))
            .or(label.map(|label| label.span));
        self.expr(kind, keyword.to(end.unwrap_or(keyword)))
    }

    fn infix(&mut self, kind: ExprKind, left: ExprId, right: ExprId) -> ExprId {
        self.postfix(kind, left, self.span(right))
    }

    fn postfix(&mut self, kind: ExprKind, first: ExprId, end: Span) -> ExprId {
        self.expr(kind, self.span(first).to(end))
    }
}
