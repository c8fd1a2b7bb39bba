//! Finds the high words of products that go into addresses.
//!
//! ptxas takes the high word of `a * b + c` to be even if the whole is, and then merges two
//! neighbouring accesses into one that is misaligned. It knows the alignment only of shared arrays
//! and tables, so the addresses of buffers are safe.

use cranelift_entity::EntitySet;
use kdsl_ir::{Inst, InstData, InstKind, MemoryKind, Op, Value, ValueDef};
use rustc_hash::FxHashMap;

use crate::coalesce::copies;
use crate::select::Selected;

/// The instructions whose results must be hidden from ptxas.
pub fn in_addresses(selected: &Selected) -> EntitySet<Inst> {
    let function = &selected.function;
    let mut found = EntitySet::new();
    if !selected
        .insts()
        .any(|data| may_be_high_word(selected, data))
    {
        return found;
    }
    let mut sources = FxHashMap::<Value, Vec<Value>>::default();
    for (to, from) in copies(selected) {
        sources.entry(to).or_default().push(from);
    }
    let addresses = selected.insts().flat_map(|data| mergeable(selected, data));
    let (mut work, mut seen): (Vec<Value>, _) = (addresses.copied().collect(), EntitySet::new());
    while let Some(value) = work.pop() {
        let value = selected.root(value);
        if !seen.insert(value) {
            continue;
        }
        work.extend(sources.get(&value).into_iter().flatten());
        match function.values[value].def {
            ValueDef::LoopParam(inst, index) => {
                work.push(function.insts[inst].results[index as usize]);
            }
            ValueDef::Result(inst, 0) if may_be_high_word(selected, &function.insts[inst]) => {
                found.insert(inst);
            }
            ValueDef::Result(inst, _) => {
                let data = &function.insts[inst];
                if matches!(data.kind, InstKind::Op(_)) {
                    work.extend(&data.args);
                }
            }
            _ => {}
        }
    }
    found
}

/// The operands that are, or may be, addresses in a memory of known alignment.
fn mergeable<'a>(selected: &Selected, data: &'a InstData) -> &'a [Value] {
    let is_placed = |memory| {
        let kind = &selected.function.memories[memory].kind;
        !matches!(kind, MemoryKind::Buffer { .. })
    };
    match &data.kind {
        InstKind::Load(access) | InstKind::Store(access) if is_placed(access.memory) => {
            &data.args[..1]
        }
        InstKind::Asm(asm) if asm.memories.iter().any(|&(memory, _)| is_placed(memory)) => {
            &data.args
        }
        _ => &[],
    }
}

fn may_be_high_word(selected: &Selected, data: &InstData) -> bool {
    let function = &selected.function;
    let is_wide = || function.ty(data.results[0]).bytes() == 8;
    let is_read = |value| {
        let source = function.definition(selected.root(value));
        source.is_some_and(|data| matches!(data.kind, InstKind::Load(_) | InstKind::Param { .. }))
    };
    match data.kind {
        InstKind::Op(Op::AddCarry | Op::SubBorrow | Op::MadHiCarry) => true,
        InstKind::Op(Op::MulHi) => is_wide(),
        InstKind::Op(Op::Shr | Op::RotateLeft) => is_wide() && !is_read(data.args[0]),
        _ => false,
    }
}
