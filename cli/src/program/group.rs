//! A process group that ends, with all that is in it, however kerntune does.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{fs, io};

/// Its leader waits on a pipe that only kerntune holds, so it acts even after a SIGKILL. Until the
/// leader is reaped, no other group can get the same number.
pub(super) struct Group(Child);

impl Group {
    pub(super) fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader
            .args(["-c", "read line; kill -s KILL 0"])
            .process_group(0);
        leader
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    pub(super) fn id(&self) -> i32 {
        self.0.id() as i32
    }

    /// Ends `program`, and every descendant of it or of the group, even one that has left the group.
    pub(super) fn end_descendants(&self, program: i32) {
        let processes: Vec<[i32; 3]> = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(ids)
            .collect();
        let mut doomed = HashSet::from([program]);
        let mut known = 0;
        while known < doomed.len() {
            known = doomed.len();
            for &[process, parent, group] in &processes {
                if group == self.id() || doomed.contains(&parent) {
                    doomed.insert(process);
                }
            }
        }
        doomed.into_iter().for_each(kill);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill(-self.id());
        // It fails only where the leader is gone already.
        let _ = self.0.wait();
    }
}

/// The numbers of a process, its parent and its group, from Linux's `/proc`.
fn ids(entry: fs::DirEntry) -> Option<[i32; 3]> {
    let process = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before the bracket may hold anything. The state follows it.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
    Some([
        process,
        fields.next()?.parse().ok()?,
        fields.next()?.parse().ok()?,
    ])
}

fn kill(process_or_group: i32) {
    // SAFETY: `kill` takes two integers and touches no memory.
    unsafe { libc::kill(process_or_group, libc::SIGKILL) };
}
