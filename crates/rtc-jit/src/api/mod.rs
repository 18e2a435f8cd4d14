//! The engine as its users see it.

mod background_scope;
mod batch;
mod compiled;
mod config;
mod cuda_options;
mod engine;
mod family;
mod job;
mod pending;
mod warming;

pub use compiled::Compiled;
pub use config::{Config, Isolation};
pub use cuda_options::CudaOptions;
pub use engine::{Engine, Stats};
pub use family::Family;
pub use job::Job;
pub use pending::Pending;
pub use warming::Warming;
