//! Parses and checks the template of an `asm fn`.

use std::rc::Rc;

use kdsl_abi::{Diagnostic, Span, Target};
use kdsl_front::suggest;
use kdsl_grammar::ast::{Body, ItemId, LocalId};

use super::destinations::destinations;
use crate::evaluator::{Evaluator, Flow, Stop};
use crate::walk;

pub struct Template {
    pub pieces: Vec<Piece>,
    /// The operands that it writes.
    pub destinations: Vec<LocalId>,
    pub needs: Option<Target>,
    pub pure: bool,
    pub span: Span,
}

pub enum Piece {
    Text(String),
    Operand(LocalId),
    /// The whole result, or one member of it.
    Result(Option<usize>),
}

impl Evaluator<'_> {
    pub fn template(&mut self, item: ItemId) -> Flow<Rc<Template>> {
        if let Some(template) = self.session.templates.get(&item) {
            return Ok(template.clone());
        }
        let Body::Asm {
            template: text,
            span,
        } = &walk::function(self.ast, item).body
        else {
            return Err(Stop::Error);
        };
        let pieces = self
            .pieces(item, text, *span)
            .map_err(|error| self.fail(*error))?;
        let attributes = &self.ast.items[item].attributes;
        let needs = walk::attributes_named(self.ast, attributes, "target")
            .next()
            .map(|attribute| {
                let name = self.span(attribute.arguments[0]);
                self.program
                    .sources
                    .text(name)
                    .parse()
                    .map_err(|problem: String| {
                        self.fail(
                            Diagnostic::error("attribute", "`#[target]` takes a target")
                                .label(name, "not a target")
                                .help(problem),
                        )
                    })
            });
        let pure = walk::attributes_named(self.ast, attributes, "pure")
            .next()
            .is_some();
        let template = Rc::new(Template {
            destinations: destinations(&pieces),
            pieces,
            needs: needs.transpose()?,
            pure,
            span: *span,
        });
        self.session.templates.insert(item, template.clone());
        Ok(template)
    }

    fn pieces(&self, item: ItemId, text: &str, span: Span) -> Result<Vec<Piece>, Box<Diagnostic>> {
        let refuse =
            |title: String| Diagnostic::error("asm", title).label(span, "in this template");
        let function = walk::function(self.ast, item);
        let params = function
            .params
            .iter()
            .filter_map(|param| walk::param_local(self.ast, param));
        let generics = function.generics.iter().map(|generic| generic.local);
        let locals: Vec<LocalId> = params
            .chain(generics)
            .chain(function.receiver.iter().map(|own| own.local))
            .collect();

        let code = without_comments(text)
            .ok_or_else(|| refuse("a comment is not closed".to_owned()).help("end it with `*/`"))?;
        let (mut pieces, mut rest) = (Vec::new(), code.as_str());
        while let Some((before, after)) = rest.split_once('$') {
            pieces.push(Piece::Text(before.to_owned()));
            if let Some(after) = after.strip_prefix('$') {
                pieces.push(Piece::Text("$".to_owned()));
                rest = after;
                continue;
            }
            let braced = after
                .strip_prefix('{')
                .and_then(|after| after.split_once('}'));
            let name;
            (name, rest) = braced.unwrap_or_else(|| {
                after.split_at(
                    after
                        .find(|c: char| !c.is_alphanumeric() && c != '_')
                        .unwrap_or(after.len()),
                )
            });
            pieces.push(
                match (
                    locals.iter().find(|&&local| self.local_name(local) == name),
                    name.strip_prefix("return"),
                ) {
                    (Some(&local), _) => Piece::Operand(local),
                    (None, Some("")) => Piece::Result(None),
                    (None, Some(digits)) if let Ok(index) = digits.parse() => {
                        Piece::Result(Some(index))
                    }
                    _ => {
                        let error = refuse(format!("`${name}` is not an operand"))
                            .note("`$$` is a dollar sign");
                        let names = locals
                            .iter()
                            .map(|&local| self.local_name(local))
                            .chain(["return"]);
                        return Err(suggest::near_or_all(error, name, names).into());
                    }
                },
            );
        }
        pieces.push(Piece::Text(rest.to_owned()));

        let plain = pieces.iter().map(|piece| {
            if let Piece::Text(text) = piece {
                text.as_str()
            } else {
                " "
            }
        });
        match problem_in(&plain.collect::<String>()) {
            Some((title, help)) => Err(refuse(title).help(help).into()),
            None => Ok(pieces),
        }
    }
}

/// `None` if a comment has no end.
fn without_comments(text: &str) -> Option<String> {
    let (mut code, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('/') {
        code.push_str(before);
        rest = match after.as_bytes().first() {
            Some(b'/') => &after[after.find('\n').unwrap_or(after.len())..],
            Some(b'*') => {
                code.push(' ');
                after[1..].split_once("*/")?.1
            }
            _ => {
                code.push('/');
                after
            }
        };
    }
    Some(code + rest)
}

/// What is wrong with a template's own text, and the way out.
fn problem_in(text: &str) -> Option<(String, &'static str)> {
    if let Some(c) = text
        .chars()
        .find(|c| !c.is_ascii_graphic() && !c.is_ascii_whitespace())
    {
        return Some((
            format!(
                "PTX is ASCII, and this template has `{}`",
                c.escape_unicode()
            ),
            "remove it",
        ));
    }
    let mut depths = text.bytes().scan(0i64, |depth, byte| {
        *depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        Some(*depth)
    });
    if depths.try_fold(0, |_, depth| (depth >= 0).then_some(depth)) != Some(0) {
        return Some((
            "the braces of this template do not match".to_owned(),
            "close each `{` with a `}`",
        ));
    }
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._%$".contains(c));
    let forbidden = words
        .flat_map(|word| word.split('.').enumerate())
        .find_map(|part| match part {
            (1.., "local") => Some(".local"),
            (0, name @ ("alloca" | "call")) => Some(name),
            _ => None,
        })?;
    Some((
        format!("a template cannot use `{forbidden}`"),
        "it would need local memory, and kdsl keeps everything in registers: use registers or `shared` memory",
    ))
}
