//! `kdsl check`.

use std::path::{Path, PathBuf};

use kdsl::internal::{Compiled, Session};
use kdsl::{Compiler, Result};

use crate::console::{Console, Status};
use crate::flags::CompileFlags;
use crate::sources::{find_files, with_own_flags};

/// Compiles files and writes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kdsl check sort.kdsl -D T=f32 -D N=64")]
pub struct Check {
    /// .kdsl files, and folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    compile: CompileFlags,
}

impl Check {
    pub fn execute(self, console: &Console) -> Result<Status> {
        let (files, errors) = find_files(&self.paths);
        let mut status = console.fail_all(errors);
        for (file, flags) in with_own_flags(files, &self.compile) {
            if let Err(error) = compile(&flags.compiler(), &file, console) {
                status = status.max(console.fail(error));
            }
        }
        Ok(status)
    }
}

/// Compiles every kernel that the flags choose, and reports the warnings.
pub fn compile(compiler: &Compiler, file: &Path, console: &Console) -> Result<(Session, Compiled)> {
    let session = Session::open(compiler, file)?;
    let (requests, skipped) = session.requests()?;
    let compiled = session.compile(&requests);
    console.report(
        &[skipped, session.take_warnings()].concat(),
        session.sources(),
    );
    Ok((session, compiled?))
}
