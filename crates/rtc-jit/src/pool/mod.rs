//! The workers and what they work on.
//!
//! Each [`supervisor`] is a thread that takes jobs from the [`queue`], looks in the cache and, on a miss,
//! has its [`worker`] process compile. The process runs [`serve`].

mod permit;
pub(crate) mod protocol;
mod queue;
mod supervisor;
mod worker;

pub(crate) use permit::Permits;
pub(crate) use protocol::serve;
pub(crate) use queue::{Pool, Ticket};
pub(crate) use worker::Launcher;
