//! Finds and parses the files of a program. Each is read once, so imports may form cycles.

use std::io;
use std::path::Path;

use kdsl_abi::{Diagnostic, FileId};
use kdsl_grammar::ast::{GenericArg, Ident, ItemId, ItemKind, Symbol};
use kdsl_grammar::{parse_file, parse_generic_arg};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Program, add_source, library};

/// Gives the files that a program imports.
pub trait Loader {
    /// Reads `MODULE.kdsl` beside the root file. `module` is an identifier.
    fn load(&mut self, module: &str) -> io::Result<Source>;
}

pub struct Source {
    /// The path as the user would type it.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The loader of a program that is one file.
pub struct NoFiles;

impl Loader for NoFiles {
    fn load(&mut self, _module: &str) -> io::Result<Source> {
        Err(io::ErrorKind::NotFound.into())
    }
}

#[derive(Default)]
pub struct Files {
    /// Indexed by [`FileId`].
    pub parsed: Vec<File>,
    /// Every module that was asked for.
    pub modules: FxHashMap<ModuleName, io::Result<FileId>>,
    /// Each `-D` as given, and its value if that parses.
    pub defines: Vec<(String, String, Option<GenericArg>)>,
}

#[derive(Default)]
pub struct File {
    pub items: Vec<ItemId>,
    pub is_library: bool,
    pub has_syntax_errors: bool,
    /// An error hides its structure, so it may declare anything.
    pub is_unsound: bool,
    /// Names that a syntax error may have hidden the declaration of.
    pub doubtful: FxHashSet<Symbol>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleName {
    pub is_library: bool,
    pub name: Symbol,
}

impl File {
    pub fn may_hide(&self, name: Symbol) -> bool {
        self.is_unsound || self.doubtful.contains(&name)
    }
}

pub fn read_all(
    program: &mut Program,
    root_name: &str,
    root_bytes: &[u8],
    loader: &mut dyn Loader,
    defines: &[(String, String)],
    errors: &mut Vec<Diagnostic>,
) -> Files {
    let mut reader = Reader {
        program,
        loader,
        errors,
        files: Files::default(),
        scanned: 0,
    };
    let root = reader.add(root_name, root_bytes, false);
    if let Some(stem) = Path::new(root_name).file_stem() {
        let name = reader.program.ast.intern(&stem.to_string_lossy());
        reader.files.modules.insert(
            ModuleName {
                is_library: false,
                name,
            },
            Ok(root),
        );
    }
    for (name, value) in defines {
        reader.add_define(name, value);
    }
    reader.follow_imports();
    // In this order, since the math functions may need the other module.
    if library::needs_math(&reader.program.ast) {
        reader.add_intrinsics(library::MATH_MODULE);
    }
    if library::needs_float(&reader.program.ast) {
        reader.add_intrinsics(library::FLOAT_MODULE);
    }
    reader.files
}

struct Reader<'a> {
    program: &'a mut Program,
    loader: &'a mut dyn Loader,
    errors: &'a mut Vec<Diagnostic>,
    files: Files,
    /// How many files have had their imports followed.
    scanned: usize,
}

impl Reader<'_> {
    fn add(&mut self, name: &str, bytes: &[u8], is_library: bool) -> FileId {
        let Program {
            sources,
            ast,
            items,
            ..
        } = &mut *self.program;
        let id = FileId(self.files.parsed.len() as u32);
        if let Err(error) = add_source(sources, name, bytes, is_library) {
            self.errors.push(*error);
            self.files.parsed.push(File {
                has_syntax_errors: true,
                is_unsound: true,
                ..File::default()
            });
            return id;
        }
        let parsed = parse_file(ast, id, &sources.file(id).text);
        items.extend(&parsed.items);
        self.files.parsed.push(File {
            items: parsed.items,
            is_library,
            has_syntax_errors: !parsed.errors.is_empty(),
            is_unsound: parsed.is_unsound,
            doubtful: parsed.doubtful,
        });
        self.errors.extend(parsed.errors);
        id
    }

    fn add_define(&mut self, name: &str, value: &str) {
        let Program { sources, ast, .. } = &mut *self.program;
        let id = sources.add(&format!("-D {name}"), value, false);
        let parsed = parse_generic_arg(ast, id, &sources.file(id).text);
        self.files.parsed.push(File::default());
        self.files
            .defines
            .push((name.to_owned(), value.to_owned(), parsed));
    }

    fn follow_imports(&mut self) {
        while self.scanned < self.files.parsed.len() {
            let wanted = self.wanted_modules();
            self.scanned = self.files.parsed.len();
            for module in wanted {
                self.request(module);
            }
        }
    }

    /// The modules that the newest files name in a `use`, or in a path that starts with `std`.
    fn wanted_modules(&mut self) -> Vec<ModuleName> {
        let std = self.program.ast.intern("std");
        let ast = &self.program.ast;
        let mut wanted = Vec::new();
        for file in &self.files.parsed[self.scanned..] {
            for &item in &file.items {
                let ItemKind::Use(imports) = &ast.items[item].kind else {
                    continue;
                };
                wanted.extend(imports.iter().filter_map(|import| match import.path[..] {
                    [head, name, ..] if head.symbol == std => Some(library_module(name)),
                    [head, ..] if head.symbol != std => Some(ModuleName {
                        is_library: file.is_library,
                        name: head.symbol,
                    }),
                    _ => None,
                }));
            }
        }
        let new_paths = ast
            .paths
            .values()
            .rev()
            .take_while(|path| path.span.file.0 as usize >= self.scanned);
        wanted.extend(new_paths.filter_map(|path| match &path.segments[..] {
            [head, module, ..] if head.name.symbol == std => Some(library_module(module.name)),
            _ => None,
        }));
        wanted
    }

    fn request(&mut self, module: ModuleName) -> Option<FileId> {
        if !self.files.modules.contains_key(&module) {
            let name = self.program.ast.spelling(module.name);
            let source = if module.is_library {
                library::source(name)
            } else {
                self.loader.load(name)
            };
            let file =
                source.map(|source| self.add(&source.name, &source.bytes, module.is_library));
            self.files.modules.insert(module, file);
        }
        self.files.modules[&module].as_ref().ok().copied()
    }

    fn add_intrinsics(&mut self, module: &str) {
        let name = self.program.ast.intern(module);
        let Some(file) = self.request(ModuleName {
            is_library: true,
            name,
        }) else {
            return;
        };
        let Program {
            ast, intrinsics, ..
        } = &mut *self.program;
        for &id in &self.files.parsed[file.0 as usize].items {
            let item = &ast.items[id];
            if let ItemKind::Function(function) = &item.kind
                && item.public
            {
                intrinsics.insert(ast.spelling(function.name.symbol).to_owned(), id);
            }
        }
        self.follow_imports();
    }
}

pub fn library_module(name: Ident) -> ModuleName {
    ModuleName {
        is_library: true,
        name: name.symbol,
    }
}
