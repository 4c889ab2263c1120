//! The worker process, from inside.

use std::io::{self, Write};
use std::sync::Arc;

use kerntune_tuner::{Cause, Failure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fixture::Fixture;
use super::protocol::{Answer, MARK, Reply, Request, VERSION};
use crate::{cores, device, os};

/// Makes this process a [`Worker`](crate::Worker): answers its host until standard input ends.
///
/// Call it first thing in a process that was started for nothing else. It takes over standard input
/// and output, panics and Ctrl-C, and ends the process when the host is gone.
pub fn serve() -> io::Result<()> {
    os::follow_host();
    // The host decides what these mean. To die of one would look like a schedule's crash.
    for signal in os::terminal_signals() {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let theirs = receive::<String>()?;
    send(&VERSION)?;
    if theirs.as_deref() != Some(VERSION) {
        return Ok(());
    }
    std::panic::set_hook(Box::new(|panic| {
        let _ = send(&Reply::Err(Failure::new(Cause::Crash, panic.to_string())));
        std::process::exit(101);
    }));
    let mut request = receive()?;
    while let Some(Request::Open(opening)) = request {
        // Nothing is pinned to a core. The scheduler knows which cores are free, also of other
        // tuners, and each sample's warm-up makes good a move between them.
        let pool = device::thread_pool(&opening.target).map_err(io::Error::other)?;
        // Inside the pool, as a runtime's calls are. The tensors are freed before the next are made.
        request = pool.install(|| match Fixture::new(&opening) {
            Ok(fixture) => serve_workload(fixture),
            Err(failure) => send(&Reply::Err(failure)).and_then(|()| receive()),
        })?;
    }
    Ok(())
}

/// Serves one workload, and returns the request that opens the next.
fn serve_workload(mut fixture: Fixture) -> io::Result<Option<Request>> {
    let mut reply: Reply = Ok(Answer::Done);
    loop {
        send(&reply)?;
        reply = match receive()? {
            Some(Request::Check(schedule)) => fixture.check(&schedule).map(|()| Answer::Done),
            Some(Request::Sample(schedule, time)) => {
                cores::spread();
                fixture.sample_for(&schedule, time).map(Answer::Samples)
            }
            Some(Request::Cores) => Ok(Answer::Cores {
                are_all_there: cores::are_all_there(),
            }),
            next @ (Some(Request::Open(_)) | None) => return Ok(next),
        };
    }
}

fn receive<T: DeserializeOwned>() -> io::Result<Option<T>> {
    let line = io::stdin().lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

fn send(reply: &impl Serialize) -> io::Result<()> {
    let line = format!("{MARK}{}\n", serde_json::to_string(reply)?);
    io::stdout().write_all(line.as_bytes())
}
