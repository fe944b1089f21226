//! What this process may use of the machine.

use sysinfo::{MemoryRefreshKind, System};

/// Physical cores. A second thread on a core slows vectorised kernels as often as it helps.
pub(crate) fn cores() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    System::physical_core_count().unwrap_or(allowed).clamp(1, allowed)
}

/// Bytes of memory, within a container's limit.
pub(crate) fn memory() -> usize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(total).ok().filter(|&bytes| bytes > 0).unwrap_or(usize::MAX)
}
