//! The memory that a process could still have: the least that any limit on it leaves.

use std::fs;
use std::path::{Path, PathBuf};

/// What one version of control groups calls things.
struct Version {
    file_system: &'static str,
    /// Its name in `/proc/self/cgroup` and among a mount's options. Version 2 has none.
    controller: Option<&'static str>,
    /// Past `memory.high` a process is not killed but throttled, which spoils its times as surely.
    limits: &'static [&'static str],
    usage: &'static str,
    /// The parts of the usage, in `memory.stat`, that the kernel gives up on demand.
    caches: &'static [&'static str],
}

const VERSIONS: [Version; 2] = [
    Version {
        file_system: "cgroup",
        controller: Some("memory"),
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        caches: &["total_active_file", "total_inactive_file"],
    },
    Version {
        file_system: "cgroup2",
        controller: None,
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        caches: &["active_file", "inactive_file", "slab_reclaimable"],
    },
];

/// In bytes. `root` holds `proc` and `sys`, and `variable` reads the environment.
pub(super) fn available(root: &Path, variable: impl Fn(&str) -> Option<String>) -> u64 {
    let [system, limits, status] =
        ["meminfo", "self/limits", "self/status"].map(|name| read(&root.join("proc").join(name)));
    let kilobytes = |text, key| field(text, key).map(|count| count.saturating_mul(1024));
    let left = |limit: Option<u64>, used| Some(limit?.saturating_sub(kilobytes(&status, used)?));
    let groups = VERSIONS.iter().flat_map(|version| {
        let folders = version.folders(root).into_iter();
        folders.map(|folder| version.left_in(&folder))
    });
    [
        kilobytes(&system, "MemAvailable:"),
        // `ulimit -v` and `-d`, systemd's `LimitAS=` and `LimitDATA=`, and Slurm's `VSizeFactor`.
        left(field(&limits, "Max address space"), "VmSize:"),
        left(field(&limits, "Max data size"), "VmData:"),
        left(slurm_allocation(variable), "RssAnon:"),
    ]
    .into_iter()
    .chain(groups)
    .flatten()
    .min()
    .unwrap_or(u64::MAX)
}

/// The bytes that a Slurm job asked for. A cluster without control groups kills it for taking more.
fn slurm_allocation(variable: impl Fn(&str) -> Option<String>) -> Option<u64> {
    // `--mem=0` asks for all that the node has.
    let number = |name| variable(name)?.parse::<u64>().ok().filter(|&n| n > 0);
    let by_cpu = || number("SLURM_MEM_PER_CPU")?.checked_mul(number("SLURM_CPUS_ON_NODE")?);
    let mebibytes = number("SLURM_MEM_PER_NODE").or_else(by_cpu)?;
    mebibytes.checked_mul(1 << 20)
}

impl Version {
    /// The folder of this process's group, and of each above it that can be seen. Slurm and systemd
    /// set their limits on a job or a slice, and put the process further down.
    fn folders(&self, root: &Path) -> Vec<PathBuf> {
        let [groups, mounts] =
            ["cgroup", "mountinfo"].map(|name| read(&root.join("proc/self").join(name)));
        let group = groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            has(controllers, self.controller.unwrap_or("")).then_some(Path::new(group))
        });
        let mut folders = Vec::new();
        for (top, place) in mounts.lines().filter_map(|line| self.mount(line)) {
            // In a container the mount shows only part of the tree.
            let below = group.and_then(|group| group.strip_prefix(top).ok());
            let place = root.join(place.trim_start_matches('/'));
            let above = below.into_iter().flat_map(Path::ancestors);
            folders.extend(above.map(|group| place.join(group)));
        }
        folders
    }

    /// For a line of `mountinfo` that mounts this version, the group that it shows and where.
    fn mount(&self, line: &str) -> Option<(String, String)> {
        let (mount, source) = line.split_once(" - ")?;
        let mut source = source.split(' ');
        let (file_system, options) = (source.next()?, source.nth(1)?);
        let is_ours = file_system == self.file_system
            && self.controller.is_none_or(|name| has(options, name));
        let unescaped = |path: &str| path.replace("\\040", " ").replace("\\134", "\\");
        let mut paths = mount.split(' ').skip(3).map(unescaped);
        paths.next().zip(paths.next()).filter(|_| is_ours)
    }

    /// What one group's limit leaves, if it has one.
    fn left_in(&self, folder: &Path) -> Option<u64> {
        let number = |name: &&str| read(&folder.join(name)).trim().parse::<u64>().ok();
        let stat = read(&folder.join("memory.stat"));
        // Version 1 also tells the least limit of the groups above, which a container can't see.
        let inherited = field(&stat, "hierarchical_memory_limit");
        let limit = self
            .limits
            .iter()
            .filter_map(number)
            .chain(inherited)
            .min()?;
        let cached = self.caches.iter().filter_map(|key| field(&stat, key)).sum();
        let used = number(&self.usage).unwrap_or(0).saturating_sub(cached);
        Some(limit.saturating_sub(used))
    }
}

/// A file that is absent sets no limit.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn has(list: &str, name: &str) -> bool {
    list.split(',').any(|listed| listed == name)
}

/// The number after `key`, on the line that starts with it.
fn field(text: &str, key: &str) -> Option<u64> {
    let rest = (text.lines()).find_map(|line| line.strip_prefix(key)?.strip_prefix([' ', '\t']))?;
    rest.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const V2: &str =
        "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    const V1: &str = "\
        35 30 0:31 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n\
        36 30 0:32 / /sys/fs/cgroup/memory rw shared:10 - cgroup cgroup rw,memory\n\
        37 30 0:33 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
    const NO_LIMIT_V1: &str = "9223372036854771712\n";

    /// The mebibytes left on a machine with 64 GiB free. `#N` in a file stands for N MiB in bytes.
    fn left(files: &[(&str, &str)], variables: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        let machine = [
            (
                "proc/meminfo",
                "MemTotal: 99999999 kB\nMemAvailable:   67108864 kB\n",
            ),
            (
                "proc/self/status",
                "VmSize:\t  102400 kB\nRssAnon:\t 10240 kB\nVmData:\t 51200 kB\n",
            ),
        ];
        for (name, text) in machine.iter().chain(files) {
            let path = root.path().join(name.replace('~', "sys/fs/cgroup"));
            let word = |word: &str| match word.strip_prefix('#') {
                Some(rest) => {
                    let (digits, end) = rest.split_at(rest.trim_end().len());
                    format!("{}{end}", digits.parse::<u64>().unwrap() * MIB)
                }
                None => word.to_owned(),
            };
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(
                path,
                text.split_inclusive([' ', '\n'])
                    .map(word)
                    .collect::<String>(),
            )
            .unwrap();
        }
        let variable = |wanted: &str| {
            let found = variables.iter().find(|(name, _)| *name == wanted);
            found.map(|(_, value)| value.to_string())
        };
        available(root.path(), variable) / MIB
    }

    #[test]
    fn with_no_limit_it_is_what_the_machine_has_free() {
        assert_eq!(left(&[], &[]), 65536);
        let unlimited = [
            ("proc/self/mountinfo", V2),
            ("proc/self/cgroup", "0::/user.slice\n"),
            (
                "proc/self/limits",
                "Max address space  unlimited  unlimited  bytes\n",
            ),
            ("~/user.slice/memory.max", "max\n"),
            ("~/user.slice/memory.current", "#900\n"),
            ("~/other.slice/memory.max", "#1\n"),
        ];
        assert_eq!(left(&unlimited, &[("SLURM_MEM_PER_NODE", "0")]), 65536);
    }

    #[test]
    fn a_slurm_job_limits_its_tasks_and_its_file_cache_counts_as_free() {
        let files = [
            ("proc/self/mountinfo", V2),
            (
                "proc/self/cgroup",
                "0::/slurmstepd.scope/job_7/step_0/task_0\n",
            ),
            ("~/slurmstepd.scope/job_7/step_0/task_0/memory.max", "max\n"),
            ("~/slurmstepd.scope/job_7/memory.max", "#2048\n"),
            ("~/slurmstepd.scope/job_7/memory.current", "#1000\n"),
            (
                "~/slurmstepd.scope/job_7/memory.stat",
                "anon #200\nfile #800\nshmem #100\ninactive_file #400\nactive_file #300\n",
            ),
        ];
        assert_eq!(left(&files, &[]), 2048 - 300);
    }

    #[test]
    fn the_tightest_of_nested_systemd_limits_holds() {
        let with_slice_using = |used| {
            let files = [
                ("proc/self/mountinfo", V2),
                ("proc/self/cgroup", "0::/user.slice/a:b.scope\n"),
                ("~/user.slice/a:b.scope/memory.max", "#800\n"),
                ("~/user.slice/a:b.scope/memory.high", "#500\n"),
                ("~/user.slice/memory.max", "#4096\n"),
                ("~/user.slice/memory.current", used),
            ];
            left(&files, &[])
        };
        assert_eq!(
            ["#100", "#4000", "#5000"].map(with_slice_using),
            [500, 96, 0]
        );
    }

    #[test]
    fn version_1_is_found_beside_an_empty_version_2() {
        let files = [
            ("proc/self/mountinfo", V1),
            (
                "proc/self/cgroup",
                "5:cpu,cpuacct:/\n4:memory:/slurm/uid_0/job_7/step_0\n0::/\n",
            ),
            ("~/memory/memory.limit_in_bytes", NO_LIMIT_V1),
            (
                "~/memory/slurm/uid_0/job_7/step_0/memory.limit_in_bytes",
                NO_LIMIT_V1,
            ),
            (
                "~/memory/slurm/uid_0/job_7/memory.limit_in_bytes",
                "#1024\n",
            ),
            ("~/memory/slurm/uid_0/job_7/memory.usage_in_bytes", "#124\n"),
            (
                "~/memory/slurm/uid_0/job_7/memory.stat",
                "inactive_file 0\ntotal_inactive_file #100\n",
            ),
        ];
        assert_eq!(left(&files, &[]), 1000);
    }

    #[test]
    fn a_container_sees_its_group_at_the_top_of_the_mount() {
        let version_1 = [
            (
                "proc/self/mountinfo",
                "36 30 0:32 /pods/a\\134x2db /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n",
            ),
            ("proc/self/cgroup", "4:memory:/pods/a\\x2db\n"),
            ("~/memory/memory.limit_in_bytes", NO_LIMIT_V1),
            ("~/memory/memory.stat", "hierarchical_memory_limit #256\n"),
        ];
        let version_2 = [
            ("proc/self/mountinfo", V2),
            ("proc/self/cgroup", "0::/\n"),
            ("~/memory.max", "#512\n"),
        ];
        assert_eq!([left(&version_1, &[]), left(&version_2, &[])], [256, 512]);
    }

    #[test]
    fn limits_on_the_process_and_slurms_variables_count_less_what_it_holds() {
        let limit = |line| left(&[("proc/self/limits", line)], &[]);
        assert_eq!(limit("Max address space  #1024 unlimited bytes\n"), 924);
        assert_eq!(limit("Max data size  #1024 unlimited bytes\n"), 974);
        assert_eq!(left(&[], &[("SLURM_MEM_PER_NODE", "4000")]), 3990);
        let by_cpu = [("SLURM_MEM_PER_CPU", "500"), ("SLURM_CPUS_ON_NODE", "4")];
        assert_eq!(left(&[], &by_cpu), 1990);
    }
}
