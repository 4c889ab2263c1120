//! Runs one command to its end or to its limit, and leaves none of its processes behind.

use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::cancel::Cancel;
use crate::os::{self, Group};

/// How long the streams may stay open after the program's end, in the hands of a daemon that it started.
const LINGER: Duration = Duration::from_millis(500);

/// A command that has ended.
pub(crate) struct Ended<S> {
    /// There is none where it was stopped, at its limit or by cancellation.
    pub(crate) status: Option<ExitStatus>,
    /// How long it ran.
    pub(crate) wall: Duration,
    /// Its microseconds on the CPU and its peak of resident bytes, where the system tells.
    pub(crate) usage: Option<[f64; 2]>,
    /// What was made of its standard output and its standard error.
    pub(crate) streams: [S; 2],
}

/// Runs `command` with no input, and hands its output to `feed` as it comes.
pub(crate) fn execute<S: Default + Send + 'static>(
    mut command: Command,
    limit: Duration,
    cancel: &Cancel,
    feed: fn(&mut S, &[u8]),
) -> io::Result<Ended<S>> {
    let group = Group::new()?;
    let (reading, all_read) = mpsc::channel::<()>();
    let (out, err) = (listen(reading.clone(), feed)?, listen(reading, feed)?);
    command.stdin(Stdio::null()).stdout(out.0).stderr(err.0);
    let began = Instant::now();
    let child = group.spawn(&mut command)?;
    // It holds our ends of the pipes.
    drop(command);
    let program = child.id();
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send((os::wait(child), began.elapsed())));

    let end = cancel.receive(&ended, limit).ok();
    match end {
        Some(_) => drop(group),
        None => group.end_with_descendants(program),
    }
    // Nothing is ever sent: this returns when both listeners have hung up.
    let _ = all_read.recv_timeout(LINGER);
    let (status, wall) = end.unzip();
    let (status, usage) = status.transpose()?.unzip();
    Ok(Ended {
        status,
        usage: usage.flatten(),
        wall: wall.unwrap_or_else(|| began.elapsed()),
        streams: [out.1, err.1].map(|stream| {
            std::mem::take(&mut *stream.lock().unwrap_or_else(PoisonError::into_inner))
        }),
    })
}

/// A pipe, and what is made of its bytes. `reading` is dropped at the pipe's end.
fn listen<S: Default + Send + 'static>(
    reading: mpsc::Sender<()>,
    feed: fn(&mut S, &[u8]),
) -> io::Result<(io::PipeWriter, Arc<Mutex<S>>)> {
    let (mut reader, writer) = io::pipe()?;
    let stream = Arc::<Mutex<S>>::default();
    let shared = Arc::clone(&stream);
    thread::spawn(move || {
        let _reading = reading;
        let mut buffer = vec![0; 1 << 16];
        loop {
            match reader.read(&mut buffer) {
                Ok(length @ 1..) => feed(
                    &mut shared.lock().unwrap_or_else(PoisonError::into_inner),
                    &buffer[..length],
                ),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    });
    Ok((writer, stream))
}
