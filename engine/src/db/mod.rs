//! [`Db`], the handle that threads share.
//!
//! ```text
//! methods/     typed methods: each names a command, and gives the action that its handler has too
//! transaction  the same methods, with the lock already held      waiting, subscription, connection: calls that block
//! store        the lock, and what a call does after it: wake waiters, wait for the disk
//! state        what is behind the lock: the engine, and the session that plain calls share
//! upkeep       the thread that ticks
//! ```

mod access;
mod builder;
mod clock;
mod connection;
mod disk_wait;
mod error;
mod methods;
#[cfg(feature = "redis")]
mod redis_client;
mod scan;
mod session;
mod state;
mod store;
mod subscription;
mod transaction;
mod upkeep;
mod waiting;

use std::fmt;
use std::path::Path;

use mortise_persistence::resp::Value;

pub use access::{Access, Shared};
pub use builder::{DbBuilder, Eviction};
pub use connection::Connection;
use disk_wait::DiskWait;
pub use error::{Error, Result};
pub use methods::{Start, StreamEntry, Ttl};
pub use scan::Scan;
pub use subscription::{Message, Subscription};
pub use transaction::{Batch, BatchKey, Locked, Transaction};
pub use waiting::Waiting;

use crate::node::{Memory, Stats};

/// A handle on an embedded store. Clone it for each thread or task.
///
/// Each call is atomic. A thread of its own removes expired keys, writes the AOF and takes snapshots. The store closes when
/// the last clone, [`Connection`] and [`Waiting`] are dropped, but only [`close`](Self::close) can report a failure.
///
/// Keys and values are any bytes. The methods have the names and the behaviour of Redis's commands. Indexes count from 0,
/// and negative ones from the end: `..` is everything, `..10` the first ten, and `-3..` the last three.
///
/// ```
/// use std::time::Duration;
///
/// let db = mortise_engine::Db::in_memory()?;
/// db.set_ex("session:7", "ada", Duration::from_secs(60))?;
/// assert_eq!(db.get("session:7")?, Some(b"ada".to_vec()));
/// # Ok::<(), mortise_engine::Error>(())
/// ```
#[derive(Clone)]
pub struct Db<A = Shared> {
    access: A,
}

impl Db {
    /// An empty store without files.
    pub fn in_memory() -> Result<Self> {
        Self::builder().in_memory()
    }

    /// Opens the store in a folder, which is made if it is missing. It keeps an AOF, which is fsynced every second.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::builder().open(folder)
    }

    /// Starts to choose a store's settings.
    pub fn builder() -> DbBuilder {
        DbBuilder::default()
    }

    /// A handle on another database of the same store. This one stays as it is.
    pub fn select(&self, index: usize) -> Result<Self> {
        let index = i32::try_from(index).unwrap_or(i32::MAX);
        let db = self
            .access
            .store()
            .call(|state| Ok(state.engine.keys.index(index)?))?;
        let access = self.access.with_database(db);
        Ok(Self { access })
    }

    /// Where the memory goes.
    pub fn memory(&self) -> Result<Memory> {
        self.access.store().call(|state| Ok(state.engine.memory()))
    }

    /// The counts of keys, hits and evictions, and the state of the files.
    pub fn stats(&self) -> Result<Stats> {
        self.access.store().call(|state| Ok(state.engine.stats()))
    }

    /// Waits until all earlier writes would survive a power cut. It fsyncs the AOF, or else takes a snapshot. A store
    /// without a folder has nothing to do.
    pub fn sync(&self) -> Result<()> {
        let store = self.access.store();
        match store.call(|state| Ok(DiskWait::start_sync(&mut state.engine)))? {
            Some(wait) => store.wait_for_disk(wait),
            None => Ok(()),
        }
    }

    /// Takes a snapshot, and waits until it is on the disk. Other threads go on meanwhile.
    pub fn save(&self) -> Result<()> {
        self.access.store().call(|state| {
            let durability = &mut state.engine.core.durability;
            if durability.folder.is_none() {
                return Err(crate::OpenError::NoFolder.into());
            }
            durability.await_dump();
            Ok(())
        })
    }

    /// Fsyncs the AOF, takes a snapshot if there are save points, and closes the store for all clones. Their calls, and those
    /// that are waiting, get [`Error::Closed`].
    ///
    /// If the data cannot be saved, the store stays open, so that it can be tried again. Other calls wait to see which it is.
    pub fn close(&self) -> Result<()> {
        self.access.store().close(false)
    }
}

impl<A: Access> Db<A> {
    /// Runs any command, such as `&["PFADD", "visitors", "ada"]`. An error reply is an `Err`. A blocking command blocks the
    /// thread, but in a transaction or a batch it answers at once.
    ///
    /// It refuses the commands that change a session, such as `MULTI`, `SELECT` and `SUBSCRIBE`. For those there are
    /// [`transaction`](Db::transaction), [`select`](Db::select), [`subscribe`](Db::subscribe) and [`connect`](Db::connect).
    pub fn execute(&self, words: &[impl AsRef<[u8]>]) -> Result<Value> {
        let output = self.access.run_command(&methods::words(&[], words))?;
        error::reply_from(&output)
    }
}

impl<A> fmt::Debug for Db<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Db").finish_non_exhaustive()
    }
}
