//! Gives a value the type that its context wants.

use std::rc::Rc;

use kdsl_abi::{Scalar, Span};

use super::{Ty, TyKind};
use crate::evaluator::{Evaluator, Flow};
use crate::operator::convert_known;
use crate::place::{Place, Root};
use crate::value::{Cell, Operand, Val};

impl Evaluator<'_> {
    #[inline]
    pub fn conform(&mut self, mut value: Val, wanted: Ty, span: Span) -> Flow {
        if value.ty == wanted {
            return Ok(value);
        }
        let Some(ty) = self.types_mut().fit(value.ty, wanted) else {
            return Err(self.mismatch(wanted, value.ty, span));
        };
        if ty != value.ty {
            self.retype(&mut value.cells, ty, span)?;
            value.ty = ty;
        }
        Ok(value)
    }

    /// Gives its untyped numbers the types in `hint`, or the default ones.
    pub fn settle(&mut self, value: Val, hint: Ty, span: Span) -> Flow {
        let ty = self.types_mut().settled(value.ty, hint);
        self.conform_to_settled(value, ty, hint, span)
    }

    /// `ty` is what the value's untyped numbers have settled on, given `hint`.
    pub fn conform_to_settled(&mut self, value: Val, ty: Ty, hint: Ty, span: Span) -> Flow {
        let is_large = |cell: &&Cell| {
            cell.scalar().is_none() && cell.integer().is_some_and(|n| i32::try_from(n).is_err())
        };
        if self.is_default(value.ty, ty, hint)
            && self.types().leaf(ty).is_integer()
            && let Some(cell) = value.cells.iter().find(is_large)
        {
            return Err(self.too_large_for_default(cell, span));
        }
        self.conform(value, ty, span)
    }

    /// The type that all these operands convert to.
    pub fn common_type(&mut self, operands: &[Operand]) -> Flow<Ty> {
        self.note_meeting(operands);
        let Some((first, others)) = operands.split_first() else {
            return Ok(Ty::HOLE);
        };
        let (mut ty, mut source) = (first.value.ty, first.span);
        for operand in others {
            let Some(joined) = self.types_mut().join(ty, operand.value.ty) else {
                return Err(self.disagreement((ty, source), (operand.value.ty, operand.span)));
            };
            if joined != ty {
                (ty, source) = (joined, operand.span);
            }
        }
        Ok(ty)
    }

    /// Gives a number or `bool` a type that its own converts to.
    #[inline]
    pub fn typed_cell(&mut self, cell: &Cell, scalar: Scalar, span: Span) -> Flow<Cell> {
        if cell.scalar().is_some() {
            return Ok(cell.clone());
        }
        let typed = convert_known(cell, scalar);
        if scalar.is_float() {
            self.note_rounded(cell, &typed, span);
        } else if typed.integer() != cell.integer() {
            return Err(self.does_not_fit(cell, scalar, span));
        }
        Ok(typed)
    }

    fn retype(&mut self, cells: &mut [Cell], ty: Ty, span: Span) -> Flow<()> {
        let leaf = self.types().leaf(ty);
        match *self.types().kind(leaf) {
            TyKind::Scalar(scalar) => {
                for cell in cells {
                    *cell = self.typed_cell(cell, scalar, span)?;
                }
            }
            TyKind::Float => {
                for cell in cells {
                    let wide = self.typed_cell(cell, Scalar::F64, span)?;
                    *cell = Cell::float(wide.number().unwrap_or(0.0));
                }
            }
            TyKind::Tuple(_) if !cells.is_empty() => {
                let members = self.types().members(leaf).clone();
                for tuple in cells.chunks_mut(self.types().cells(leaf) as usize) {
                    for member in members.iter() {
                        let count = self.types().cells(member.ty) as usize;
                        self.retype(
                            &mut tuple[member.first_cell as usize..][..count],
                            member.ty,
                            span,
                        )?;
                    }
                }
            }
            TyKind::Reference { mutable, target } => {
                if let Cell::Reference(place) = &cells[0] {
                    let place = self.retyped_place(place, target, span)?;
                    cells[0] = Cell::Reference(Rc::new(Place { mutable, ..place }));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Untyped numbers cannot change, so a typed copy stands in for a place that holds them.
    fn retyped_place(&mut self, place: &Place, ty: Ty, span: Span) -> Flow<Place> {
        if place.ty == ty {
            return Ok(place.clone());
        }
        let value = self.read(place, ty, span)?;
        let value = self.conform(value, ty, span)?;
        Ok(match place.root {
            Root::Constant { name, .. } => Place::constant(Rc::new(value), name),
            _ => self.temporary(value),
        })
    }
}
