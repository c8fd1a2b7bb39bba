//! Writes files whole or not at all: each is made under a temporary name beside its place, and
//! none takes its place until all are complete.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kdsl::{Error, Result};
use kdsl_abi::Diagnostic;
use tempfile::NamedTempFile;

use crate::interrupt::Deferred;

/// Between pieces of this size, a write notices Ctrl-C.
const PIECE_BYTES: usize = 8 << 20;

/// Open files of the process. One may be a regular file that the shell is adding to.
const DESCRIPTORS: [&str; 5] = [
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd",
    "/proc/self/fd",
];

pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    write_all(&[(path, vec![content])])
}

/// Each file's content is given in parts, to be written one after the other.
pub fn write_all(files: &[(&Path, Vec<&[u8]>)]) -> Result<()> {
    let (streams, files): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| is_stream(path));
    for (path, parts) in streams {
        write_stream(path, parts).map_err(|cause| failure(path, &cause))?;
    }
    let interrupts = Deferred::new();
    let mut staged = Vec::new();
    for (path, parts) in files {
        let file = stage(path, parts, &interrupts).map_err(|cause| failure(path, &cause))?;
        staged.push((path, file));
    }
    for (path, file) in staged {
        (file.persist(resolved(path))).map_err(|cause| failure(path, &cause.error))?;
    }
    Ok(())
}

/// Refuses, before any long work, a place that cannot be written, or that holds one of `inputs` or
/// any source.
pub fn check(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let refuse = |what| {
        let title = format!("`{}` is {what}, which is never changed", path.display());
        let help = "write to another file";
        Err(Diagnostic::error("file", title).help(help).into())
    };
    if path.is_file() && inputs.iter().any(|input| is_same(input, path)) {
        return refuse("an input");
    }
    if path.is_file() && resolved(path).extension() == Some("kdsl".as_ref()) {
        return refuse("source");
    }
    if is_stream(path) {
        return Ok(());
    }
    let trial = stage(path, &[], &Deferred::new()).map(drop);
    trial.map_err(|cause| failure(path, &cause))
}

pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

pub fn is_same(a: &Path, b: &Path) -> bool {
    resolved(a) == resolved(b)
}

pub fn failure(path: &Path, cause: &io::Error) -> Error {
    Diagnostic::error(
        "file",
        format!("cannot write `{}`: {cause}", path.display()),
    )
    .into()
}

/// A device or a pipe, such as `/dev/null`, which must be written and not replaced.
pub fn is_stream(path: &Path) -> bool {
    DESCRIPTORS.iter().any(|start| path.starts_with(start))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn write_stream(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut stream = fs::OpenOptions::new().append(true).open(path)?;
    parts.iter().try_for_each(|part| stream.write_all(part))
}

/// The path with its links followed, so that writing through a link keeps the link.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder = || {
        Some(
            absolute
                .parent()?
                .canonicalize()
                .ok()?
                .join(path.file_name()?),
        )
    };
    match (absolute.canonicalize(), fs::read_link(&absolute)) {
        (Ok(real), _) => real,
        // A link to a file that is yet to be made. A circle of links gives another error.
        (Err(cause), Ok(target)) if cause.kind() == io::ErrorKind::NotFound => {
            resolved(&absolute.with_file_name("").join(target))
        }
        _ => in_real_folder().unwrap_or(absolute),
    }
}

fn stage(path: &Path, parts: &[&[u8]], interrupts: &Deferred) -> io::Result<NamedTempFile> {
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::other("it names a folder"));
    }
    let place = resolved(path);
    let old = fs::metadata(&place).ok();
    match &old {
        Some(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Some(old) if old.permissions().readonly() => {
            return Err(io::Error::other("it is read-only"));
        }
        _ => {}
    }
    // Made this way it has the permissions of any new file, and an error names no temporary path.
    let mut file = tempfile::Builder::new()
        .prefix(".kdsl-")
        .make_in(place.parent().unwrap_or(&place), |path| {
            fs::File::create_new(path)
        })?;
    for piece in parts.iter().flat_map(|part| part.chunks(PIECE_BYTES)) {
        file.as_file_mut().write_all(piece)?;
        if interrupts.is_interrupted() {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok(file)
}
