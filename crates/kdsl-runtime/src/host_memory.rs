//! How much of the host's memory may be used. The system grants more, and then ends the process.

/// Below this, asking the system would cost more than it saves.
const SURELY_FITS: u64 = 256 << 20;

/// The bytes that the host has to give, if they are fewer than `wanted`.
pub fn memory_shortage(wanted: u64) -> Option<u64> {
    if wanted < SURELY_FITS || !sysinfo::IS_SUPPORTED_SYSTEM {
        return None;
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let allowed = system.cgroup_limits().map_or(u64::MAX, |l| l.total_memory);
    let available = allowed.min(system.available_memory() + system.free_swap());
    (available < wanted).then_some(available)
}
