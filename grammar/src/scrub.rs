//! Reports and removes what would derail the parser far from its cause: preprocessor lines,
//! characters that a word processor put in, and strings and comments that never end.

use kdsl_abi::{Diagnostic, Span};

use crate::recover::starts_line;
use crate::syntax_error;
use crate::token::{Lexeme, Token};

/// The error for a string or a comment that runs to the end of the file, and so hides the rest.
pub fn unterminated(tokens: &[Lexeme], text: &str) -> Option<Diagnostic> {
    let last = *tokens.last().filter(|last| last.token == Token::Unknown)?;
    let start = |lexeme: Lexeme, length| Span {
        end: lexeme.span.start + length,
        ..lexeme.span
    };
    if last.text(text).starts_with("/*") {
        let error =
            syntax_error("this comment is never closed").label(start(last, 2), "opened here");
        return Some(error.help("add `*/`; comments nest, so each `/*` needs its own"));
    }
    last.text(text).strip_prefix('"')?;
    // A lost quote turns all later strings inside out, so the first odd one is at fault.
    let is_odd = |lexeme: &&Lexeme| {
        is_curly_quote(lexeme.text(text))
            || lexeme.token == Token::String && lexeme.text(text).contains('\n')
    };
    let culprit = *tokens.iter().find(is_odd).unwrap_or(&last);
    if is_curly_quote(culprit.text(text)) {
        return Some(curly_quotes(culprit.span));
    }
    Some(
        syntax_error("this string is never closed")
            .label(start(culprit, 1), "opened here")
            .help("add the missing `\"`"),
    )
}

/// Takes foreign lines and characters out of `tokens`, and returns the tokens of those lines.
pub fn scrub(tokens: &mut Vec<Lexeme>, text: &str, errors: &mut Vec<Diagnostic>) -> Vec<Lexeme> {
    let (mut kept, mut removed, mut spaces) =
        (Vec::with_capacity(tokens.len()), Vec::new(), Vec::new());
    let mut at = 0;
    while let Some(&lexeme) = tokens.get(at) {
        if !matches!(lexeme.token, Token::Hash | Token::Unknown) {
            kept.push(lexeme);
            at += 1;
            continue;
        }
        let mut rest_of_line = (at + 1..tokens.len()).take_while(|&next| {
            !starts_line(tokens, next, text) || tokens[next - 1].text(text) == "\\"
        });
        let written = lexeme.text(text);
        let mut last = at;
        if starts_directive(tokens, at, text) {
            last = rest_of_line.last().unwrap_or(at);
            let line = &tokens[at..=last];
            // These belong to an `#if` that has been reported.
            let continues = |word: &Lexeme| matches!(word.text(text), "elif" | "else" | "endif");
            if errors.is_empty() || !line.get(1).is_some_and(continues) {
                errors.push(directive(line, text));
            }
            removed.extend(&tokens[at..=last]);
        } else if written.chars().all(is_invisible) {
            spaces.push(lexeme);
        } else if is_curly_quote(written) {
            let is_partner = |quote| is_curly_quote(quote) && (quote != "’" || written == "‘");
            last = rest_of_line
                .find(|&next| is_partner(tokens[next].text(text)))
                .unwrap_or(at);
            let span = lexeme.span.to(tokens[last].span);
            errors.push(curly_quotes(span));
            kept.push(Lexeme {
                token: Token::Reported,
                span,
            });
        } else if let Some((meant, token)) = look_alike(written) {
            let error = syntax_error(format!("`{written}` is not `{meant}`"))
                .label(lexeme.span, "this only looks like it");
            errors.push(error.help(format!("write the ASCII `{meant}`")));
            kept.push(Lexeme { token, ..lexeme });
        } else {
            kept.push(lexeme);
        }
        at = last + 1;
    }
    errors.extend(invisible_characters(&spaces, text));
    *tokens = kept;
    removed
}

fn starts_directive(tokens: &[Lexeme], at: usize, text: &str) -> bool {
    tokens[at].token == Token::Hash
        && tokens
            .get(at + 1)
            .is_none_or(|next| next.token != Token::OpenBracket)
        && (starts_line(tokens, at, text) || tokens[at - 1].token == Token::Semicolon)
}

fn directive(line: &[Lexeme], text: &str) -> Diagnostic {
    let words: Vec<_> = line[1..]
        .iter()
        .take(2)
        .map(|word| word.text(text))
        .collect();
    let (title, help) = match words[..] {
        ["pragma", "unroll"] => (
            "kdsl has no `#pragma unroll`",
            "remove it: `for` and `while` always unroll. `loop` stays a loop, and `#[unroll(4)]` before it sets the factor",
        ),
        ["pragma", ..] => ("kdsl has no `#pragma`", "remove this line"),
        ["define", ..] => (
            "kdsl has no `#define`",
            "write `const N = 32;`, which `-D N=64` can set, or a function",
        ),
        ["include", ..] => (
            "kdsl has no `#include`",
            "built-ins need no import; for the rest, write `use std::sort;` or `use file::Item;`",
        ),
        ["if" | "ifdef" | "ifndef" | "elif" | "else" | "endif", ..] => (
            "kdsl has no preprocessor",
            "use an `if` on a constant, such as `if ARCH >= 90`: only the side that is taken is compiled",
        ),
        ["!", ..] => ("a file has no attributes of its own", "remove this line"),
        _ => (
            "`#` starts only an attribute",
            "write a comment as `// text`, and an attribute as `#[block(256)]`",
        ),
    };
    syntax_error(title)
        .label(line[0].span.to(line[line.len() - 1].span), "")
        .help(help)
}

/// One error for all of them, since they come from one paste.
fn invisible_characters(found: &[Lexeme], text: &str) -> Option<Diagnostic> {
    let first = found.first()?;
    let character = first.text(text).chars().next()?;
    let what = if character == '\u{a0}' {
        "a non-breaking space"
    } else {
        "an invisible character"
    };
    let mut error = syntax_error(format!("this is {what} (U+{:04X})", character as u32))
        .label(first.span, "not a plain space");
    if found.len() > 1 {
        error = error.note(format!("the file has {} such characters", found.len()));
    }
    Some(
        error.help(
            "replace each with a plain space; they often come with text pasted from a web page",
        ),
    )
}

fn curly_quotes(span: Span) -> Diagnostic {
    syntax_error("a string needs straight quotes")
        .label(span, "curly quotes")
        .help("write `\"` at both ends")
}

fn is_curly_quote(text: &str) -> bool {
    matches!(text, "“" | "”" | "„" | "‘" | "’" | "«" | "»")
}

fn is_invisible(character: char) -> bool {
    character.is_whitespace()
        || matches!(
            character,
            '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}'
        )
}

fn look_alike(text: &str) -> Option<(&'static str, Token)> {
    Some(match text {
        "−" | "–" | "—" | "‐" => ("-", Token::Minus),
        "×" | "∗" | "⋅" => ("*", Token::Star),
        "÷" => ("/", Token::Slash),
        "≤" => ("<=", Token::Le),
        "≠" => ("!=", Token::Ne),
        "≥" => (">=", Token::Reported),
        "→" => ("->", Token::Arrow),
        "…" => ("..", Token::DotDot),
        "；" | "\u{37e}" => (";", Token::Semicolon),
        "，" => (",", Token::Comma),
        "：" => (":", Token::Colon),
        "（" => ("(", Token::OpenParen),
        "）" => (")", Token::CloseParen),
        _ => return None,
    })
}
