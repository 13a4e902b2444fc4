//! Takes from a worker all that running wasm does not need, in case a guest escapes the engine.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

const NICENESS: i32 = 10;

/// Confines this process for good. Guest code must run on the calling thread, whose priority alone is lowered.
pub fn confine() -> io::Result<()> {
    nice(NICENESS)?;
    for resource in [Resource::Core, Resource::Fsize, Resource::Nofile] {
        lower(resource, 0)?;
    }
    #[cfg(target_os = "linux")]
    linux::confine()?;
    Ok(())
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).maximum.map_or(limit, |hard| hard.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{collections::BTreeMap, env::consts::ARCH, io};

    use rustix::process::Resource;
    use seccompiler::{
        BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    /// Writable memory. Compiling takes far more of it than the guest may.
    const MEMORY_BYTES: u64 = 1 << 30;
    /// The engine reserves 4 GiB of addresses for the guest's memory, and again for its references.
    const ADDRESS_SPACE_BYTES: u64 = 10 << 30;

    const ALWAYS_ALLOWED: [libc::c_long; 17] = [
        libc::SYS_brk,
        libc::SYS_clock_gettime,
        libc::SYS_exit,
        libc::SYS_exit_group,
        libc::SYS_futex,
        libc::SYS_getrandom,
        libc::SYS_madvise,
        libc::SYS_membarrier,
        libc::SYS_mprotect,
        libc::SYS_mremap,
        libc::SYS_munmap,
        libc::SYS_restart_syscall,
        libc::SYS_rt_sigaction,
        libc::SYS_rt_sigprocmask,
        libc::SYS_rt_sigreturn,
        libc::SYS_sched_yield,
        libc::SYS_sigaltstack,
    ];

    pub fn confine() -> io::Result<()> {
        super::lower(Resource::Data, MEMORY_BYTES)?;
        super::lower(Resource::As, ADDRESS_SPACE_BYTES)?;
        seccompiler::apply_filter_all_threads(&filter().map_err(io::Error::other)?).map_err(io::Error::other)
    }

    /// Other calls fail rather than kill: the C library tries to read `/proc` now and then, and does without it.
    fn filter() -> Result<BpfProgram, BackendError> {
        let argument = |index, comparison, value: libc::c_int| {
            SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value as u64)?])
        };
        let descriptor = |fd| argument(0, SeccompCmpOp::Eq, fd);
        // A shared or stack-like mapping would not count against the memory limit.
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let mapping_kind = SeccompCmpOp::MaskedEq((private | libc::MAP_SHARED | libc::MAP_GROWSDOWN) as u64);
        let mut rules = BTreeMap::from(ALWAYS_ALLOWED.map(|call| (call, Vec::new())));
        rules.insert(libc::SYS_read, vec![descriptor(libc::STDIN_FILENO)?]);
        rules.insert(libc::SYS_write, vec![descriptor(libc::STDOUT_FILENO)?]);
        rules.insert(libc::SYS_mmap, vec![argument(3, mapping_kind, private)?]);
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        SeccompFilter::new(rules, refuse, SeccompAction::Allow, ARCH.try_into()?)?.try_into()
    }
}
