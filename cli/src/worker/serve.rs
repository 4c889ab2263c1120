//! `kerntune worker`: the worker process, from inside.

use std::io::{self, Write};

use kerntune_tuner::{Cause, Failure};

use super::stand::Stand;
use super::{Reply, Request};
use crate::error::{Result, Status};

/// Answers requests until standard input ends.
///
/// Nothing is pinned to a core. The scheduler knows which cores are free, also of other tuners,
/// and each sample's warm-up makes good a move between them.
pub(crate) fn run() -> Result<Status> {
    die_with_parent();
    std::panic::set_hook(Box::new(|panic| {
        let _ = send(&Err(Failure::new(Cause::Crash, panic.to_string())));
        std::process::exit(101);
    }));
    let mut request = receive()?;
    while let Some(Request::Open(workload, target)) = request {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(target.threads())
            .build()?;
        // Inside the pool, as a runtime's calls are. The tensors are freed before the next are made.
        request = pool.install(|| match Stand::new(&workload, &target) {
            Ok(stand) => serve(stand),
            Err(failure) => send(&Err(failure)).and_then(|()| receive()),
        })?;
    }
    Ok(Status::Done)
}

/// Serves one workload, and returns the request that opens the next.
fn serve(mut stand: Stand) -> io::Result<Option<Request>> {
    let mut reply = Ok(Vec::new());
    loop {
        send(&reply)?;
        reply = match receive()? {
            Some(Request::Check(schedule)) => stand.check(&schedule).map(|()| Vec::new()),
            Some(Request::Sample(schedule, time)) => stand.sample_for(&schedule, time),
            next => return Ok(next),
        };
    }
}

fn receive() -> io::Result<Option<Request>> {
    let line = io::stdin().lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

fn send(reply: &Reply) -> io::Result<()> {
    io::stdout().write_all((serde_json::to_string(reply)? + "\n").as_bytes())
}

/// A worker that is stuck in a kernel would never notice that its input has ended.
fn die_with_parent() {
    #[cfg(target_os = "linux")]
    // SAFETY: this `prctl` takes a signal's number, and touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
    }
}
