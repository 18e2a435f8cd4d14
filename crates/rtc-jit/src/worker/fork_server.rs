//! A process that runs no job itself, and is forked for each.

use std::{sync::Mutex, time::Duration};

use super::protocol::{self, Order, Report};
use crate::{frontend::ToolBuilds, lock, sys::Process};

/// A fork takes a millisecond, and loading NVRTC from a slow disk some seconds.
const FORK_TIMEOUT: Duration = Duration::from_secs(10);

/// A paused compiler, or the template worker that all others descend from.
pub(super) struct ForkServer(Mutex<State>);

struct State {
    process: Process,
    /// A fork has been ordered and not yet collected. It prepares itself meanwhile.
    has_spare: bool,
    is_dead: bool,
}

/// Why a fork server gave no fork.
pub(super) enum NoFork {
    /// It has ended or does not answer, or the system is short of something.
    Failed,
    /// This system cannot fork a worker.
    Unsupported,
}

impl ForkServer {
    pub(super) fn new(process: Process) -> Self {
        Self(Mutex::new(State { process, has_spare: false, is_dead: false }))
    }

    /// A new fork. With `nvrtc`, that library is loaded first.
    pub(super) fn fork(&self, nvrtc: Option<&ToolBuilds>) -> Result<Process, NoFork> {
        let state = &mut *lock(&self.0);
        state.order_fork(&Order::Fork { nvrtc: nvrtc.cloned(), is_spare: false });
        state.has_spare = false;
        let channel = &mut state.process.channel;
        let report = (!state.is_dead && channel.is_ready(FORK_TIMEOUT)).then(|| protocol::receive(channel));
        match report {
            Some(Ok((Report::Forked(id), Some(handles)))) => {
                state.process.adopt(id, handles).map_err(|_| NoFork::Failed)
            }
            Some(Ok((Report::NotForked { is_lasting: true }, _))) => Err(NoFork::Unsupported),
            _ => {
                state.is_dead = true;
                Err(NoFork::Failed)
            }
        }
    }

    /// Has the next fork made now, without waiting for it.
    pub(super) fn prepare_spare(&self) {
        lock(&self.0).order_fork(&Order::Fork { nvrtc: None, is_spare: true });
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.try_lock().is_ok_and(|state| state.is_dead || state.process.channel.is_closed(Duration::ZERO))
    }
}

impl State {
    fn order_fork(&mut self, order: &Order) {
        if !self.has_spare {
            self.has_spare = true;
            self.is_dead |= protocol::send(&mut self.process.channel, order, None).is_err();
        }
    }
}
