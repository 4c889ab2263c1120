//! Windows, where a job object ends its processes once the last handle to it is closed.

use std::io::{self, PipeReader};
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command, ExitStatus};

use signal_hook::consts::{SIGBREAK, SIGINT};
use win32job::{ExtendedLimitInfo, Job};

/// Dropping it ends all that is in it. What a member starts is a member too, and can't leave.
pub(crate) struct Group(Job);

impl Group {
    pub(crate) fn new() -> io::Result<Self> {
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        Ok(Self(job))
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.spawn()?;
        let joined = self.0.assign_process(child.as_raw_handle() as isize);
        // A process that has ended already can't join, and needn't.
        if let Err(error) = joined
            && child.try_wait()?.is_none()
        {
            child.kill()?;
            return Err(io::Error::other(error));
        }
        Ok(child)
    }

    pub(crate) fn end_with_descendants(self, _program: u32) {}
}

pub(crate) fn count_memory_afresh(_: &mut Command) {}

pub(crate) fn wait(mut child: Child) -> io::Result<(ExitStatus, Option<[f64; 2]>)> {
    Ok((child.wait()?, None))
}

/// The worker ends when this is dropped, or when the host ends.
pub(crate) struct Tether {
    _group: Group,
}

impl Tether {
    pub(crate) fn spawn(mut command: Command, input: PipeReader) -> io::Result<(Child, Self)> {
        let group = Group::new()?;
        let child = group.spawn(command.stdin(input))?;
        Ok((child, Self { _group: group }))
    }
}

/// The tether needs no help from inside.
pub(crate) fn follow_host() {}

pub(crate) fn terminal_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGBREAK].into_iter()
}
