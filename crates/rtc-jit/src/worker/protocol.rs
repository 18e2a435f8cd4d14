//! What the engine and a worker say to each other.
//!
//! A spawned worker sends its [`greeting`] and gets a [`Setup`](crate::frontend::Setup). After that the
//! engine sends [`Order`]s, and the worker and its forks answer with [`Report`]s.

use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    encoding,
    frontend::{
        BUILD, Request, Response, ToolBuilds,
        nvrtc::pause::{Declined, ParsedPrefix, PausePlan},
    },
    sys::{Channel, Handles, ProcessId},
};

/// A worker's first message. It must be of exactly this build, because the messages have no stable form and the
/// cache's keys name this build.
pub(super) fn greeting() -> Vec<u8> {
    format!("rtc worker {BUILD}").into_bytes()
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Makes a copy of the process. With `nvrtc`, that library is loaded first, for all later copies too.
    /// A spare is made ahead of its job.
    Fork { nvrtc: Option<ToolBuilds>, is_spare: bool },
    /// Compiles. With a plan, the process ends afterwards.
    Run(Request, Option<PausePlan>),
    /// Parses the headers of a request, and waits there to [run](Self::Run) one later job. It reports nothing.
    ParseAhead(Request, PausePlan),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// Answers [`Order::Fork`]. The copy's handles come along.
    Forked(ProcessId),
    /// The fork failed. `is_lasting` tells a system that cannot fork from one that is short of memory or descriptors.
    NotForked {
        is_lasting: bool,
    },
    /// The job has begun. If the process ends before this, the job is not to blame.
    Accepted,
    /// Jobs on the same headers have no reason to wait for this one any longer.
    HeadersParsed,
    /// The job has left a paused compiler behind, whose handles come along.
    Paused {
        id: ProcessId,
        parsed: ParsedPrefix,
        bytes: u64,
    },
    Declined(Declined),
    /// The compiler's log follows as a frame of its own, which the engine keeps without copying it.
    Done(rtc_core::Result<Response>),
}

impl Report {
    fn log_mut(&mut self) -> Option<&mut String> {
        let Self::Done(Ok(response)) = self else { return None };
        Some(match &mut response.result {
            Ok(contents) => &mut contents.log,
            Err(failure) => &mut failure.log,
        })
    }
}

pub(super) fn send(
    channel: &mut Channel,
    message: &impl Serialize,
    handles: Option<&Handles>,
) -> io::Result<()> {
    // The message is measured first and then written in pieces, so that a large source or cubin is not copied.
    let length = postcard::serialized_size(message).map_err(io::Error::other)?;
    let mut body =
        BufWriter::with_capacity(length.min(64 << 10), channel.begin_frame(length as u64, handles)?);
    encoding::write(message, &mut body)?;
    body.flush()
}

pub(super) fn send_bytes(channel: &mut Channel, bytes: &[u8]) -> io::Result<()> {
    channel.begin_frame(bytes.len() as u64, None)?.write_all(bytes)
}

pub(super) fn send_report(channel: &mut Channel, mut report: Report) -> io::Result<()> {
    let log = report.log_mut().map(std::mem::take);
    send(channel, &report, None)?;
    log.map_or(Ok(()), |log| send_bytes(channel, log.as_bytes()))
}

pub(super) fn receive_report(channel: &mut Channel) -> io::Result<(Report, Option<Handles>)> {
    let (mut report, handles) = receive::<Report>(channel)?;
    if let Some(log) = report.log_mut() {
        *log = String::from_utf8(channel.receive()?.0).map_err(io::Error::other)?;
    }
    Ok((report, handles))
}

pub(super) fn receive<T: DeserializeOwned>(channel: &mut Channel) -> io::Result<(T, Option<Handles>)> {
    let (frame, handles) = channel.receive()?;
    Ok((postcard::from_bytes_exact(&frame).map_err(io::Error::other)?, handles))
}
