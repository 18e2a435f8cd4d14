//! Memory, as the kernel and the control groups account for it.

use std::{fs, path::Path};

fn number_in(path: impl AsRef<Path>, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// The bytes that this process and its children can still use.
pub(crate) fn free_memory() -> u64 {
    let machine = number_in("/proc/meminfo", "MemAvailable:").map_or(u64::MAX, |kib| kib * 1024);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    machine.min(free_in_groups(Path::new("/sys/fs/cgroup"), &groups))
}

/// The files of a control group, and the lines of its `memory.stat`.
struct GroupFiles {
    limits: &'static [&'static str],
    usage: &'static str,
    reclaimable: &'static [&'static str],
}

const VERSION_1: GroupFiles = GroupFiles {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: &["total_active_file ", "total_inactive_file "],
};
const VERSION_2: GroupFiles = GroupFiles {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: &["active_file ", "inactive_file ", "slab_reclaimable "],
};

/// The least room in any of the process's control groups or their ancestors. Page cache can be reclaimed.
fn free_in_groups(mount: &Path, groups: &str) -> u64 {
    let free_in = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, files) = match controllers {
            "" => (mount.to_owned(), &VERSION_2),
            "memory" => (mount.join("memory"), &VERSION_1),
            _ => return None,
        };
        let room = |dir: &Path| {
            // No limit is written as `max` or as a huge number, and the statistics are slow to read.
            let limits = files.limits.iter().filter_map(|name| number_in(dir.join(name), ""));
            let limit = limits.min().filter(|limit| *limit < 1 << 60)?;
            let reclaimable: u64 =
                files.reclaimable.iter().filter_map(|label| number_in(dir.join("memory.stat"), label)).sum();
            Some(limit.saturating_sub(number_in(dir.join(files.usage), "")?.saturating_sub(reclaimable)))
        };
        root.join(group.trim_start_matches('/'))
            .ancestors()
            .take_while(|dir| dir.starts_with(&root))
            .filter_map(room)
            .min()
    };
    groups.lines().filter_map(free_in).min().unwrap_or(u64::MAX)
}

/// The bytes that a process holds in memory, or 0 if it is gone.
pub(super) fn resident_memory(process: i32) -> u64 {
    let pages = fs::read_to_string(format!("/proc/{process}/statm")).ok();
    pages.and_then(|text| text.split(' ').nth(1)?.parse::<u64>().ok()).unwrap_or(0)
        * rustix::param::page_size() as u64
}

/// The same for a process and all its descendants.
pub(super) fn resident_memory_of_tree(process: i32) -> u64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    resident_memory(process)
        + children.split_whitespace().flat_map(str::parse).map(resident_memory_of_tree).sum::<u64>()
}

/// The bytes of this process's memory that no file backs.
pub(crate) fn own_private_memory() -> u64 {
    number_in("/proc/self/status", "RssAnon:").unwrap_or(0) * 1024
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_ancestor_limits_memory() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/memory.max", "1000"),
            ("pod/memory.current", "700"),
            ("pod/memory.stat", "anon 500\ninactive_file 50\nactive_file 100\nslab_reclaimable 50"),
            ("throttled/memory.max", "max"),
            ("throttled/memory.high", "300"),
            ("throttled/memory.current", "100"),
            ("pod/job/memory.max", "max"),
            ("pod/job/memory.current", "100"),
            ("memory/old/memory.limit_in_bytes", "90"),
            ("memory/old/memory.usage_in_bytes", "20"),
        ] {
            fs::create_dir_all(mount.path().join(file).parent().unwrap()).unwrap();
            fs::write(mount.path().join(file), text).unwrap();
        }
        assert_eq!(free_in_groups(mount.path(), "0::/pod/job\n"), 500);
        assert_eq!(free_in_groups(mount.path(), "5:cpu:/x\n4:memory:/old\n"), 70);
        assert_eq!(free_in_groups(mount.path(), "0::/throttled\n"), 200);
        assert_eq!(free_in_groups(mount.path(), "0::/\n"), u64::MAX);
    }
}
