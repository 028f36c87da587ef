//! One node: it owns every subsystem, runs commands and the periodic work, and is the only layer that sees them all.

pub(crate) mod admission;
pub(crate) mod commands;
pub(crate) mod digest;
pub(crate) mod local_expiry;
pub(crate) mod memory;
pub(crate) mod supervision;

mod batch;
mod context;
mod dispatch;
mod handlers;
mod host;
mod monitors;
mod observers;
mod reception;

pub use batch::Turn;
pub(crate) use context::{Context, Core};
pub use host::{Host, Line};
pub use reception::Reception;
