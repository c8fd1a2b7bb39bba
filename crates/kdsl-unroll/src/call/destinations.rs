//! Finds the operands that the instructions of a template write.

use kdsl_grammar::ast::LocalId;

use super::template::Piece;

/// Stands on both sides of a piece's index. A template is ASCII, so it has none of its own.
const MARK: char = '§';

/// Every other instruction writes its first operand, unless that is an address or an immediate.
const READ_THEIR_FIRST: [&str; 6] = [
    "bar",
    "barrier",
    "brx",
    "nanosleep",
    "stackrestore",
    "tcgen05.dealloc",
];

pub fn destinations(pieces: &[Piece]) -> Vec<LocalId> {
    let spelled = pieces.iter().enumerate().map(|(index, piece)| match piece {
        Piece::Text(text) => text.clone(),
        _ => format!("{MARK}{index}{MARK}"),
    });
    let text: String = spelled.collect();
    let indices = text
        .split(';')
        .flat_map(|statement| destination(statement).split(MARK).skip(1).step_by(2));
    let operand = |index: &str| match pieces.get(index.parse::<usize>().ok()?)? {
        Piece::Operand(local) => Some(*local),
        _ => None,
    };
    indices.filter_map(operand).collect()
}

/// An instruction up to the end of what it writes.
fn destination(statement: &str) -> &str {
    let instruction = without_prefixes(statement);
    let opcode = instruction.split_whitespace().next().unwrap_or("");
    let is_named = |name: &str| {
        let rest = opcode.strip_prefix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    // A barrier that reduces has a result.
    if READ_THEIR_FIRST.into_iter().any(is_named) && !opcode.contains(".red.") {
        return "";
    }
    let mut in_list = false;
    let end = instruction.find(|c| {
        in_list = c == '{' || in_list && c != '}';
        c == '[' || c == ',' && !in_list
    });
    &instruction[..end.unwrap_or(instruction.len())]
}

/// Skips the braces of scopes, labels and a guard.
fn without_prefixes(mut statement: &str) -> &str {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "_$%".contains(c) || c == MARK;
    loop {
        statement = statement.trim_start_matches(|c: char| c.is_whitespace() || "{}".contains(c));
        if let Some(guard) = statement.strip_prefix('@') {
            let guard = guard.trim_start_matches(|c: char| c.is_whitespace() || c == '!');
            return guard.trim_start_matches(in_name);
        }
        match statement
            .trim_start_matches(in_name)
            .trim_start()
            .strip_prefix(':')
        {
            Some(after_label) => statement = after_label,
            None => return statement,
        }
    }
}
