//! One node: it owns every subsystem, runs commands and the periodic work, and is the only layer that sees them all.

pub(crate) mod admission;
pub(crate) mod commands;
pub(crate) mod digest;
pub(crate) mod local_expiry;
pub(crate) mod memory;
pub(crate) mod supervision;

mod auth;
mod batch;
mod blocking;
mod cluster;
mod context;
mod delivery;
mod dispatch;
mod durability;
mod handlers;
mod host;
mod hot_keys;
mod migrate_connections;
mod monitors;
mod observers;
mod plan;
mod prefetch;
mod reception;
mod replication;
mod report;
mod sampling;
#[cfg(feature = "scripting")]
mod script_server;
mod tiering;
mod timing;

pub use batch::Turn;
pub(crate) use batch::WINDOW;
pub(crate) use context::{Context, Core};
pub(crate) use dispatch::Action;
pub use host::{Host, MigrateConnection};
pub use plan::{Planner, Plans};
pub(crate) use prefetch::{Prefetcher, Target};
pub use reception::Reception;
pub use report::{DatabaseStats, Memory, Stats};
pub(crate) use tiering::{Reads, database_after};

/// How often there is upkeep to look for.
pub(crate) const IDLE_PERIOD: std::time::Duration = std::time::Duration::from_millis(100);
