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

mod api;
mod cluster;
mod commands;
mod config;
mod durability;
mod node;
mod propagation;
mod protocol;
mod replication;
mod scripting;
mod session;

pub use api::{Builder, Engine, eviction};
pub use config::{Allocator, AllocatorUsage, Config, ConfigError, Directive, SizeClass};
pub use mortise_encodings as encodings;
pub use mortise_persistence::resp::Value;
pub use mortise_persistence::{Damage, disk};
pub use mortise_store::{Clock, ManualClock};
pub use node::{Host, Reception};
pub use protocol::{OpenError, SessionId};
pub use session::{Delivery, SessionState};
#[doc(hidden)]
pub use {
    cluster::{Bus, LinkEvent, LinkId},
    config::{IoBackend, LogLevel, OutputLimit},
    node::{MigrateConnection, Turn},
    protocol::{ConnectionInfo, FrontInfo, Load, PrimaryLink, ThreadInfo},
};

/// Runs the examples on the manual's page.
#[cfg(doctest)]
#[doc = include_str!("../tests/embedding.md")]
struct Embedding;
