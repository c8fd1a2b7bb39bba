//! The GPU of a command that can do without one.

use kdsl::Device;
use kdsl_abi::Severity;
use kdsl_runtime::gpu::means_no_gpu;

use crate::console::Console;

/// One that is there but fails gets a warning, since its owner expects it to be used.
pub fn optional_gpu(console: &Console) -> Option<Device> {
    let error = match Device::gpu(0) {
        Ok(device) => return Some(device),
        Err(error) => error,
    };
    if !means_no_gpu(&error) {
        let (mut diagnostics, sources) = error.into_parts();
        diagnostics[0].severity = Severity::Warning;
        console.report(&diagnostics, &sources);
    }
    None
}
