//! Budgets of real memory: their defaults, and the host's running total. `memory.rs` enforces them.

use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{SysconfVar, sysconf};

/// By default an object may take what so many of its scripts do at their limit,
const OBJECT_SCRIPTS: usize = 256;
/// and no less than this.
const LEAST_OBJECT_BYTES: usize = 16 << 20;

/// The bytes of real memory that scripts, their code and Lua may take. `None` is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budgets {
    /// For all states together. By default half of what the machine, the control group and the process's limits
    /// allow, or a quarter if the host is durable, as a checkpoint copies what has changed.
    pub host: Option<usize>,
    /// For one state. By default three quarters of the host's.
    pub state: Option<usize>,
    /// For the scripts of one object and of all that it rezzes or copies. By default 256 times their memory
    /// limit, and at least 16 MiB.
    pub object: Option<usize>,
}

pub struct Budget {
    pub host: usize,
    pub state: usize,
    object: Option<usize>,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(given: Budgets, is_durable: bool) -> Self {
        let host = given.host.unwrap_or_else(|| available_bytes() / if is_durable { 4 } else { 2 });
        Self { host, state: given.state.unwrap_or(host / 4 * 3), object: given.object, used: 0.into() }
    }

    #[inline]
    pub fn object(&self, script_limit: u32) -> usize {
        self.object.unwrap_or(LEAST_OBJECT_BYTES.max(OBJECT_SCRIPTS.saturating_mul(script_limit as usize)))
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Notes that something which took `old` bytes now takes `new`.
    pub fn update(&self, old: usize, new: usize) {
        self.used.fetch_add(new.wrapping_sub(old), Relaxed);
    }

    pub fn is_exceeded(&self) -> bool {
        self.used() > self.host
    }

    /// What may still be taken before nothing may grow.
    #[inline]
    pub fn reserve(&self) -> usize {
        with_reserve(self.host).saturating_sub(self.used())
    }
}

/// Loads stop here, so that what is loaded has room to grow.
pub fn load_line(budget: usize) -> usize {
    budget - budget / 8
}

/// A budget, and what may be taken beyond it while the greediest object is being found.
pub fn with_reserve(budget: usize) -> usize {
    budget.saturating_add(budget / 8)
}

/// The least of the machine's memory and of the limits on this process.
fn available_bytes() -> usize {
    static MACHINE: LazyLock<u64> = LazyLock::new(|| {
        let variable = |name| sysconf(name).ok().flatten().map(|value| value as u64);
        let physical = variable(SysconfVar::_PHYS_PAGES).zip(variable(SysconfVar::PAGE_SIZE));
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let limits =
            [physical.map(|(pages, bytes)| pages * bytes), group_limit("/sys/fs/cgroup".as_ref(), &groups)];
        limits.into_iter().flatten().min().unwrap_or(u64::MAX)
    });
    let limits =
        [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].map(|it| getrlimit(it).map_or(u64::MAX, |it| it.0));
    usize::try_from(limits.into_iter().fold(*MACHINE, u64::min)).unwrap_or(usize::MAX)
}

/// The lowest limit on memory of the control groups that `groups` lists, and of those above them.
fn group_limit(mount: &Path, groups: &str) -> Option<u64> {
    let limits_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read =
            |group: &Path| std::fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limits_of).min()
}

#[test]
fn a_control_group_is_bound_by_the_lowest_limit_above_it() {
    let mount = tempfile::tempdir().unwrap();
    for (file, limit) in [
        ("user/app/memory.max", "max\n"),
        ("user/memory.max", "3000\n"),
        ("memory.max", "5000\n"),
        ("memory/job/memory.limit_in_bytes", "2000\n"),
    ] {
        let path = mount.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, limit)).unwrap();
    }
    let limits = ["0::/user/app\n", "0::/\n", "5:cpu:/user\n4:memory:/job\n", "5:cpu:/user\n"];
    assert_eq!(limits.map(|it| group_limit(mount.path(), it)), [Some(3000), Some(5000), Some(2000), None]);
}
