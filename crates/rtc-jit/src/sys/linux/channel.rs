//! The socket between the engine and a worker.

use std::{
    ffi::c_int,
    io::{self, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    ptr,
    sync::atomic::{AtomicI32, Ordering},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{Errno, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
        SendFlags, recvmsg, send, sendmsg,
    },
};

/// Carries frames, each a 64-bit length and that many bytes. A frame can bring [`Handles`] along.
pub(crate) struct Channel(UnixStream);

/// What the engine needs of a newly forked process: its end of the socket, and the file that it prints to.
pub(crate) struct Handles {
    pub(super) socket: OwnedFd,
    pub(super) printed: OwnedFd,
}

type HandleSpace = [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(2))];
const NO_HANDLES: HandleSpace = [MaybeUninit::uninit(); _];

impl Channel {
    /// The worker's end, which waits for as long as it takes.
    pub(super) fn to_engine(socket: OwnedFd) -> Self {
        Self(socket.into())
    }

    /// The engine's end. It gives up on a worker that stops in the middle of a frame.
    pub(super) fn to_worker(socket: OwnedFd) -> io::Result<Self> {
        const LONGEST_STALL: Option<Duration> = Some(Duration::from_secs(60));
        let socket = UnixStream::from(socket);
        socket.set_read_timeout(LONGEST_STALL)?;
        socket.set_write_timeout(LONGEST_STALL)?;
        Ok(Self(socket))
    }

    /// Begins a frame. Exactly `length` bytes must then be written to the result.
    pub(crate) fn begin_frame(
        &mut self,
        length: u64,
        handles: Option<&Handles>,
    ) -> io::Result<impl Write + use<'_>> {
        let length = length.to_le_bytes();
        let descriptors = handles.map(|handles| [handles.socket.as_fd(), handles.printed.as_fd()]);
        let mut space = NO_HANDLES;
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if let Some(descriptors) = &descriptors {
            attached.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let sent =
            retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(&length)], &mut attached, SendFlags::NOSIGNAL))?;
        let mut body = WithoutSignal(&self.0);
        body.write_all(&length[sent..]).map(|()| body)
    }

    pub(crate) fn receive(&mut self) -> io::Result<(Vec<u8>, Option<Handles>)> {
        let mut length = [0; 8];
        let mut space = NO_HANDLES;
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut length)], &mut attached, RecvFlags::CMSG_CLOEXEC)
        })?;
        let handles = attached.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => {
                Some(Handles { socket: descriptors.next()?, printed: descriptors.next()? })
            }
            _ => None,
        });
        self.0.read_exact(&mut length[received.bytes..])?;
        let length = u64::from_le_bytes(length);
        // Memory follows the bytes that arrive, not the length that a damaged peer claims.
        let mut frame = Vec::with_capacity(length.min(64 << 20) as usize);
        if (&self.0).take(length).read_to_end(&mut frame)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok((frame, handles))
    }

    /// Makes a busy worker end within a second after the engine closes the socket. A host that has dropped its
    /// privileges may no longer signal its workers, and has no other way to stop one.
    pub(crate) fn end_process_when_closed(&self) {
        static SOCKET: AtomicI32 = AtomicI32::new(-1);
        extern "C" fn check(_: c_int) {
            let mut socket = libc::pollfd { fd: SOCKET.load(Ordering::Relaxed), events: 0, revents: 0 };
            // SAFETY: both calls are safe in a signal handler, and `errno` is left as it was.
            unsafe {
                let error = *libc::__errno_location();
                if libc::poll(&mut socket, 1, 0) > 0 {
                    libc::_exit(1);
                }
                *libc::__errno_location() = error;
            }
        }
        SOCKET.store(self.0.as_raw_fd(), Ordering::Relaxed);
        let interval = libc::timeval { tv_sec: 1, tv_usec: 0 };
        // The timer counts the time spent computing, so it interrupts no wait. A fork starts without one.
        // SAFETY: the handler has the right signature, and the timer's value is valid.
        unsafe {
            libc::signal(libc::SIGVTALRM, check as *const () as libc::sighandler_t);
            libc::setitimer(
                libc::ITIMER_VIRTUAL,
                &libc::itimerval { it_interval: interval, it_value: interval },
                ptr::null_mut(),
            );
        }
    }

    /// Whether something can be received, or the peer has gone, within `timeout`.
    pub(crate) fn is_ready(&self, timeout: Duration) -> bool {
        self.poll(PollFlags::IN, timeout)
    }

    /// Whether the peer has gone, or goes within `timeout`.
    pub(crate) fn is_closed(&self, timeout: Duration) -> bool {
        self.poll(PollFlags::HUP, timeout)
    }

    fn poll(&self, event: PollFlags, timeout: Duration) -> bool {
        let started = Instant::now();
        loop {
            let left = Timespec::try_from(timeout.saturating_sub(started.elapsed())).ok();
            match poll(&mut [PollFd::new(&self.0, event)], left.as_ref()) {
                Err(Errno::INTR) => {}
                polled => return polled.is_ok_and(|ready| ready > 0),
            }
        }
    }
}

/// Writes to a socket. A peer that has gone gives an error, and the host gets no `SIGPIPE`.
struct WithoutSignal<'a>(&'a UnixStream);

impl Write for WithoutSignal<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(self.0, bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
