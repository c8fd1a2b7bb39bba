//! Inline PTX.

use std::fmt::Write;

use kdsl_ir::{Asm, AsmPiece, InstData, Type, Value};

use super::Lowering;
use crate::text::INDENT;
use crate::version;

impl<'a> Lowering<'a, '_> {
    pub(super) fn asm(&mut self, asm: &'a Asm, data: &InstData) {
        let tied = asm.tied.iter();
        let (results, args): (Vec<Value>, Vec<Value>) = tied
            .map(|&(result, arg)| (data.results[result as usize], data.args[arg as usize]))
            .unzip();
        self.copy(&results, &args);

        self.require_for(asm, data);
        let filled = self.fill(asm, data);
        let lines: Vec<_> = filled
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        match lines[..] {
            [] => {}
            [line] if is_one_instruction(line) => self.text.verbatim(line),
            _ => {
                self.text.verbatim("{");
                for line in lines {
                    self.text.verbatim(&format!("{INDENT}{line}"));
                }
                self.text.verbatim("}");
            }
        }

        // The template need not have extended a byte as its type asks.
        for &result in &data.results {
            let ty = self.function.ty(result).scalar();
            if ty.is_integer() && ty.bytes() == 1 {
                let register = self.operand(result);
                self.convert(kdsl_abi::Scalar::U16, ty, register, register);
            }
        }
    }

    /// The text is read whole, since a generic argument may be a part of an opcode.
    fn require_for(&mut self, asm: &Asm, data: &InstData) {
        let stand_in = |value: Value| match self.function.ty(value) {
            Type::BOOL => version::PREDICATE,
            _ => version::NUMBER,
        };
        let outline = asm.pieces.iter().map(|piece| match *piece {
            AsmPiece::Text(ref text) => text.as_str(),
            AsmPiece::Argument(index) => stand_in(data.args[index as usize]),
            AsmPiece::Result(index) => stand_in(data.results[index as usize]),
        });
        let known = self.template_versions.entry(outline.collect());
        let needed = *known.or_insert_with_key(|outline| version::needed_by(outline));
        self.require(needed);
    }

    fn fill(&mut self, asm: &'a Asm, data: &InstData) -> String {
        let mut filled = String::new();
        let mut arguments = vec![None; data.args.len()];
        for piece in &asm.pieces {
            let operand = match *piece {
                AsmPiece::Text(ref text) => {
                    filled.push_str(text);
                    continue;
                }
                AsmPiece::Argument(index) => *arguments[index as usize]
                    .get_or_insert_with(|| self.register(data.args[index as usize])),
                AsmPiece::Result(index) => self.operand(data.results[index as usize]),
            };
            write!(filled, "{operand}").expect("a string takes any text");
        }
        filled
    }
}

/// Such a line declares no register and no label, so it needs no scope.
fn is_one_instruction(line: &str) -> bool {
    let has_label = line.replace("::", "").contains(':');
    !line.starts_with('.') && !has_label && line.find(';') == Some(line.len() - 1)
}
