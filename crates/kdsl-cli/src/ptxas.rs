//! Runs ptxas for a user who is waiting.

use std::ops::ControlFlow;
use std::time::Duration;

use kdsl::Result;
use kdsl_abi::Module;
use kdsl_runtime::{Assembled, Ptxas};

use crate::console::Console;
use crate::interrupt::Deferred;

pub const FINDING_PTXAS: &str = "`pip install nvidia-cuda-nvcc` puts ptxas in \
    `site-packages/nvidia/cu13/bin`; add that to `PATH`";
/// After this long, the user hears why nothing is happening.
const PATIENCE: Duration = Duration::from_secs(10);

/// Ctrl-C leaves none of its files, and a long wait is explained.
pub fn assemble(ptxas: &Ptxas, module: &Module, console: &Console) -> Result<Assembled> {
    let interrupts = Deferred::new();
    let mut has_spoken = false;
    ptxas.assemble(module, &mut |waited| {
        if waited > PATIENCE && !std::mem::replace(&mut has_spoken, true) {
            let lines = module.ptx.lines().count();
            console.remark(format!(
                "ptxas is taking long over {lines} lines of PTX; `--no-verify` skips it"
            ));
        }
        match interrupts.is_interrupted() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    })
}
