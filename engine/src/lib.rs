//! An embeddable, Redis-compatible storage engine.
//!
//! An [`Engine`] is a plain value that one thread drives. It knows nothing of sockets.
//!
//! ```
//! use mortise_engine::{Engine, Value};
//!
//! let mut engine = Engine::builder().build()?;
//! engine.execute(&["RPUSH", "queue", "a", "b"]);
//! assert_eq!(engine.execute(&["LPOP", "queue"]), Value::Bulk(b"a".to_vec()));
//! # Ok::<(), mortise_engine::OpenError>(())
//! ```
//!
//! [`encodings`] and [`eviction`] have the traits for parts of your own, and the module `conformance`, under the feature
//! of that name, checks them. What is hidden from this documentation serves `mortise-server`, and may change in any
//! release.

#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
pub mod eviction;

mod access;
mod admission;
mod batch;
mod builder;
mod clock;
mod cluster;
mod commands;
mod config;
mod context;
mod dispatch;
mod durability;
mod effects;
mod engine;
mod error;
mod followers;
mod glob;
mod host;
mod keyspace;
mod memory;
mod number;
mod reception;
#[cfg(test)]
mod reference;
mod replication;
mod scripting;
mod session;
mod snapshot;
mod source;
mod stats;
mod supervision;
mod system;
mod table;
mod types;

pub use builder::{Builder, OpenError};
pub use clock::{Clock, ManualClock};
pub use config::{Config, ConfigError, Directive};
pub use engine::Engine;
pub use host::Host;
pub use memory::{Allocator, AllocatorUsage, SizeClass};
pub use mortise_encodings as encodings;
pub use mortise_persistence::resp::Value;
pub use mortise_persistence::{Damage, disk};
pub use reception::Reception;
pub use session::{Delivery, SessionId, SessionState};
#[doc(hidden)]
pub use {
    batch::Turn,
    cluster::{Bus, LinkEvent, LinkId},
    config::{IoBackend, LogLevel, OutputLimit},
    host::{ConnectionInfo, FrontInfo, Line, Load, ThreadInfo, Wire},
};

/// Runs the examples on the manual's page.
#[cfg(doctest)]
#[doc = include_str!("../tests/embedding.md")]
struct Embedding;

/// The version of Redis whose commands the engine follows. Clients choose features by it.
const REDIS_VERSION: &str = "8.8.0";
