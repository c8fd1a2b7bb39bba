//! Matches the tokens around a mistake against a habit's pattern.
//!
//! A pattern is words with spaces between them. `a|b` is either word, `$name` and `$number` are any
//! token of that kind, `$type` is the name of a type, and `...` is a few tokens of any kind. A pattern
//! that starts with `^` matches at the start of the statement; any other must touch the token that
//! did not fit.

use std::ops::Range;

use super::Mistake;
use super::foreign_types::{is_modifier, leading_type};
use crate::token::{Lexeme, Token};

/// The most tokens that `...` stands for.
const MAX_GAP: usize = 24;

/// The tokens of the statement that match `pattern`.
pub fn find(pattern: &str, mistake: &Mistake) -> Option<Range<usize>> {
    let words: Vec<_> = pattern.split(' ').collect();
    let tokens = &mistake.tokens[..mistake.tokens.len().min(mistake.length + 1)];
    if let ["^", rest @ ..] = &words[..] {
        return Some(0..length(rest, tokens, mistake.text)?);
    }
    let first = mistake.at.saturating_sub(words.len() + MAX_GAP);
    (first..=mistake.at.min(tokens.len()))
        .rev()
        .filter(|&start| start == 0 || !is_modifier(tokens[start - 1].text(mistake.text)))
        .find_map(|start| {
            let end = start + length(&words, &tokens[start..], mistake.text)?;
            (end >= mistake.at).then_some(start..end)
        })
}

/// How many of `tokens` the words match.
fn length(words: &[&str], tokens: &[Lexeme], text: &str) -> Option<usize> {
    let Some((&word, rest)) = words.split_first() else {
        return Some(0);
    };
    if word == "..." {
        return (0..tokens.len().min(MAX_GAP))
            .find_map(|gap| Some(gap + length(rest, &tokens[gap..], text)?));
    }
    let first = tokens.first()?;
    let taken = |choice| match choice {
        "$name" => (first.token == Token::Name).then_some(1),
        "$number" => (first.token == Token::Number).then_some(1),
        "$type" => Some(leading_type(tokens.iter().map(|word| word.text(text)))?.1),
        _ => (choice == first.text(text)).then_some(1),
    };
    word.split('|')
        .filter_map(taken)
        .find_map(|count| Some(count + length(rest, &tokens[count..], text)?))
}
