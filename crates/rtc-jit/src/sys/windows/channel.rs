//! The pipes between the engine and a worker.
//!
//! A pipe cannot be polled here, so a thread reads each and queues its frames. That also lets a peer write at
//! any time without waiting for its frame to be wanted.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Write},
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use rtc_core::lock;

/// Carries frames, each a 64-bit length and that many bytes.
pub(crate) struct Channel {
    outgoing: File,
    incoming: Arc<(Mutex<Inbox>, Condvar)>,
}

#[derive(Default)]
struct Inbox {
    frames: VecDeque<Vec<u8>>,
    is_closed: bool,
}

/// What a fork would bring along.
pub(crate) enum Handles {}

impl Channel {
    /// The reading thread runs `connect` for its pipe, and `after` once the peer has gone.
    pub(super) fn new(
        outgoing: File,
        connect: impl FnOnce() -> File + Send + 'static,
        after: fn(),
    ) -> io::Result<Self> {
        let incoming = Arc::<(Mutex<Inbox>, Condvar)>::default();
        let shared = incoming.clone();
        let read = move || {
            let (inbox, changed) = &*shared;
            let pipe = connect();
            while let Ok(frame) = read_frame(&pipe) {
                lock(inbox).frames.push_back(frame);
                changed.notify_all();
            }
            lock(inbox).is_closed = true;
            changed.notify_all();
            after();
        };
        thread::Builder::new().name("rtc-channel".to_owned()).spawn(read)?;
        Ok(Self { outgoing, incoming })
    }

    /// Begins a frame. Exactly `length` bytes must then be written to the result.
    pub(crate) fn begin_frame(
        &mut self,
        length: u64,
        _: Option<&Handles>,
    ) -> io::Result<impl Write + use<'_>> {
        self.outgoing.write_all(&length.to_le_bytes())?;
        Ok(InChunks(&self.outgoing))
    }

    pub(crate) fn receive(&mut self) -> io::Result<(Vec<u8>, Option<Handles>)> {
        while !self.is_ready(Duration::from_secs(3600)) {}
        let frame = lock(&self.incoming.0).frames.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((frame, None))
    }

    /// A worker's reading thread sees to that at all times.
    pub(crate) fn end_process_when_closed(&self) {}

    /// Whether something can be received, or the peer has gone, within `timeout`.
    pub(crate) fn is_ready(&self, timeout: Duration) -> bool {
        self.wait_for(|inbox| inbox.is_closed || !inbox.frames.is_empty(), timeout)
    }

    /// Whether the peer has gone, or goes within `timeout`.
    pub(crate) fn is_closed(&self, timeout: Duration) -> bool {
        self.wait_for(|inbox| inbox.is_closed, timeout)
    }

    fn wait_for(&self, condition: fn(&Inbox) -> bool, timeout: Duration) -> bool {
        let (inbox, changed) = &*self.incoming;
        let waited = changed.wait_timeout_while(lock(inbox), timeout, |inbox| !condition(inbox));
        condition(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}

fn read_frame(mut pipe: &File) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    pipe.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    // Memory follows the bytes that arrive, not the length that a damaged peer claims.
    let mut frame = Vec::with_capacity(length.min(64 << 20) as usize);
    if pipe.take(length).read_to_end(&mut frame)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(frame)
}

/// Writes to a pipe. One write of many megabytes could fail for want of kernel memory.
struct InChunks<'a>(&'a File);

impl Write for InChunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(1 << 20)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
