//! Processes and signals on Linux and macOS.

use std::collections::HashSet;
use std::io::{self, PipeReader};
use std::os::unix::process::{CommandExt, ExitStatusExt, parent_id};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{mem, ptr, thread};

#[cfg(target_os = "linux")]
use super::linux::processes;
#[cfg(not(target_os = "linux"))]
use super::system::processes;

/// How often the worker looks whether its host is still there.
const HOST_WATCH: Duration = Duration::from_millis(200);

/// A process group that ends, with all that is in it, when it is dropped.
///
/// Its leader waits on a pipe that only the host holds, so it acts even after a SIGKILL. Until the
/// leader is reaped, no other group can get the same number.
pub(crate) struct Group(Child);

impl Group {
    pub(crate) fn new() -> io::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", "read line; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    fn id(&self) -> i32 {
        self.0.id() as i32
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id()).spawn()
    }

    /// Ends `program`, and every descendant of it or of the group, even one that has left the group.
    pub(crate) fn end_with_descendants(self, program: u32) {
        let processes = processes();
        let members = processes.iter().map(|&(process, _)| process);
        let mut doomed: HashSet<i32> = members
            .filter(|&process| group_of(process) == self.id())
            .chain([program as i32])
            .collect();
        let mut known = 0;
        while known < doomed.len() {
            known = doomed.len();
            for (process, parent) in &processes {
                if doomed.contains(parent) {
                    doomed.insert(*process);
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

/// Linux starts a program's peak of memory at that of the process which it replaces. After the
/// usual spawn that is the host's own peak, and after a fork only the host's written pages.
pub(crate) fn count_memory_afresh(command: &mut Command) {
    if cfg!(target_os = "linux") {
        // SAFETY: the closure does nothing. Having one makes the standard library fork.
        unsafe { command.pre_exec(|| Ok(())) };
    }
}

/// Waits for a child. It also gives the microseconds on the CPU and the peak of resident bytes, of
/// the child and of those that it waited for.
pub(crate) fn wait(child: Child) -> io::Result<(ExitStatus, Option<[f64; 2]>)> {
    // SAFETY: a `rusage` holds only integers.
    let (mut status, mut usage) = (0, unsafe { mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values, and nothing else reaps this child.
    while unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let micros = |time: libc::timeval| time.tv_sec as f64 * 1e6 + time.tv_usec as f64;
    let unit = if cfg!(target_os = "macos") {
        1.0
    } else {
        1024.0
    };
    let usage = [
        micros(usage.ru_utime) + micros(usage.ru_stime),
        usage.ru_maxrss as f64 * unit,
    ];
    Ok((ExitStatus::from_raw(status), Some(usage)))
}

fn group_of(process: i32) -> i32 {
    // SAFETY: `getpgid` takes an integer and touches no memory.
    unsafe { libc::getpgid(process) }
}

fn kill(process_or_group: i32) {
    // SAFETY: `kill` takes two integers and touches no memory.
    unsafe { libc::kill(process_or_group, libc::SIGKILL) };
}

/// The host's hold on a worker, which stays in the host's group so that Ctrl-Z stops both.
pub(crate) struct Tether {
    /// With a reader left, writing to a dead worker raises no SIGPIPE, which would end a host in C.
    _input: PipeReader,
}

impl Tether {
    /// The calling thread must outlive the worker, as Linux takes that thread for its parent.
    pub(crate) fn spawn(mut command: Command, input: PipeReader) -> io::Result<(Child, Self)> {
        let child = command.stdin(input.try_clone()?).spawn()?;
        Ok((child, Self { _input: input }))
    }
}

/// Ends this process with its host, even while it is stuck in a kernel.
pub(crate) fn follow_host() {
    // This acts at once, and also on a worker that is stopped.
    #[cfg(target_os = "linux")]
    // SAFETY: this `prctl` takes a signal's number, and touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
    }
    // The parent may be a wrapper that outlives the host, and a fork of the host may hold the pipe.
    let parent = parent_id();
    thread::spawn(move || {
        while parent_id() == parent && !has_input_hung_up() {
            thread::sleep(HOST_WATCH);
        }
        kill(std::process::id() as i32);
    });
}

fn has_input_hung_up() -> bool {
    let mut input = libc::pollfd {
        fd: libc::STDIN_FILENO,
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the pointer is to one live entry, and the count is 1.
    unsafe { libc::poll(&mut input, 1, 0) };
    input.revents & libc::POLLHUP != 0
}

/// SIGHUP is left out where it is ignored, as under `nohup`.
pub(crate) fn terminal_signals() -> impl Iterator<Item = i32> {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    let hang_up = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGHUP, ptr::null(), &mut action);
        action.sa_sigaction
    };
    let hang_up = (hang_up != libc::SIG_IGN).then_some(libc::SIGHUP);
    [libc::SIGINT].into_iter().chain(hang_up)
}
