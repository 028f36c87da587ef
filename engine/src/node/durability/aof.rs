//! Connects the AOF with the rest of the node.

use std::io;
use std::time::Duration;

use mortise_persistence::aof::Log;
use mortise_store::Keyspace;

use crate::durability::{Purpose, TIMEOUT};
use crate::node::Core;

impl Core {
    /// Goes on with an AOF that has been loaded, and has `size` bytes.
    pub(super) fn resume_aof(
        &mut self,
        keys: &mut Keyspace,
        log: Log,
        size: u64,
    ) -> io::Result<()> {
        let (durability, mut env) = self.durability_and_env(keys);
        durability.resume_aof(&mut env, log, size)?;
        self.choose_events(keys);
        Ok(())
    }

    pub(super) fn exchange_with_aof_writer(&mut self, keys: &Keyspace, timeout: Duration) {
        let (durability, mut env) = self.durability_and_env(keys);
        if durability.exchange_with_aof_writer(&mut env, timeout) {
            self.blocked.signal_acknowledged();
        }
    }

    pub(super) fn close_aof(&mut self, keys: &Keyspace) {
        let (durability, mut env) = self.durability_and_env(keys);
        durability.close_aof(&mut env);
    }

    /// Waits until the AOF has all the data, and has been fsynced. If it has no base yet, it gets one, if `may_rewrite`.
    pub(super) fn complete_aof(
        &mut self,
        keys: &mut Keyspace,
        may_rewrite: bool,
    ) -> Result<(), String> {
        if !self.config.files.is_aof_on {
            return Ok(());
        }
        self.exchange_with_disk(keys, Duration::ZERO);
        if !self.durability.aof.is_in_force() && may_rewrite {
            self.durability.snapshots.cancel(&Purpose::Dump);
            _ = match self.durability.snapshots.rewrite.started {
                Some(_) => self.finish_snapshot(keys),
                None => self.save_now(keys, Purpose::Rewrite),
            };
            while self.durability.snapshots.rewrite.started.is_some() {
                self.exchange_with_aof_writer(keys, TIMEOUT);
            }
        }
        if !self.durability.aof.is_in_force() {
            let failure = self.durability.snapshots.rewrite.failure.clone();
            return Err(failure.unwrap_or("the AOF has no base yet".into()));
        }
        self.durability.aof.request_fsync();
        while self.durability.aof.failure.is_none()
            && !self.durability.aof.has_synced(self.durability.aof.sent())
        {
            self.exchange_with_aof_writer(keys, TIMEOUT);
        }
        self.durability
            .update_group_commit(&self.config.files, keys.now());
        self.durability.aof.failure.clone().map_or(Ok(()), Err)
    }
}
