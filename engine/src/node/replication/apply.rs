//! Runs a primary's commands, and tells it how far that has come.
//!
//! Nothing expires meanwhile, since the primary sends its own expiries. A command that fails here has succeeded there, so
//! it ends the link for good. A transaction counts only once all of it has come.

use std::time::Duration;

use mortise_store::Keyspace;
use smallvec::SmallVec;

use crate::node::{Context, Core, Reads, database_after};
use crate::protocol::command::{Command, Flags, OwnedCommand, feature_of_command};
use crate::protocol::{ErrorKind, Source, Writer};
use crate::replication::applier::Applier;
use crate::replication::has_lasted;
use crate::replication::link::{Channel, Fault};

/// How many keys are prefetched at once.
const WINDOW: usize = 32;
const MOST_UNSYNCED: usize = 64;

fn cannot_apply(words: &[&[u8]], cause: &[u8]) -> Fault {
    let [name, cause] = [words[0], cause].map(|text| text[..text.len().min(200)].escape_ascii());
    Fault::Lasting(format!("cannot apply {name}: {cause}"))
}

impl Context<'_> {
    fn find_for_primary(&self, words: &[&[u8]]) -> Result<&'static Command, Fault> {
        let table = &self.core.table;
        table
            .resolve_replayed(words)
            .map_err(|error| match table.find_logged(words[0]) {
                None if feature_of_command(words[0]).is_none() => {
                    cannot_apply(words, b"no such command here")
                }
                _ => cannot_apply(words, error.for_log(self.core.config.hides_user_data)),
            })
    }

    fn run_for_primary(&mut self, command: &'static Command, words: &[&[u8]]) -> Result<(), Fault> {
        self.reply.rewind(0);
        self.limit_reply();
        let changes = self.keys.changes();
        let outcome = self.dispatch(Ok(command), words);
        // Redis 6.2 can pass on a script itself, and does so if it has written, even if it has then failed.
        let has_failed_there_too = command.flags.contains(Flags::SCRIPT)
            && self.keys.changes() != changes
            && outcome
                .as_ref()
                .is_err_and(|error| !error.kind().is_local());
        // A replica that evicts by itself lacks keys that the command may need.
        let may_lack_key = self.core.evicts_as_replica()
            && outcome
                .as_ref()
                .is_err_and(|error| !error.kind().is_local());
        self.core.stats.unexpected_errors += u64::from(outcome.is_err());
        let outcome = if has_failed_there_too || may_lack_key {
            Ok(())
        } else {
            outcome
        };
        let session = self.session();
        (session.last_command, session.commands_run) = (Some(command), session.commands_run + 1);
        outcome.map_err(|error| {
            match cannot_apply(words, error.for_log(self.core.config.hides_user_data)) {
                // A full sync replaces a value that this node's disk has lost.
                Fault::Lasting(cause) if error.kind() == ErrorKind::Disk => Fault::Passing(cause),
                fault => fault,
            }
        })
    }
}

impl Core {
    /// Applies all the whole commands in the input.
    pub(super) fn apply(
        &mut self,
        keys: &mut Keyspace,
        channel: &mut Channel,
        applier: &mut Applier,
    ) -> Result<(), Fault> {
        if channel.input.is_empty() {
            return Ok(());
        }

        keys.suspend_expiry(true);
        let outcome = loop {
            let parsed = applier.requests.parse(&mut channel.input, usize::MAX);
            let (outcome, is_full) = (
                self.apply_parsed(keys, &channel.input, applier),
                applier.requests.is_full(),
            );
            channel.input.drain(..applier.requests.release());
            if outcome.is_err() || parsed.is_err() || !is_full {
                break outcome.and(parsed.map_err(|cause| Fault::Lasting(cause.to_string())));
            }
        };
        keys.suspend_expiry(false);
        self.durability.group_commit.set_aside();
        self.replication.db = self.sessions[applier.session].db;
        let upstream = &mut self.replication.upstream;
        upstream.unapplied = channel.input.len()
            + applier
                .transaction
                .as_ref()
                .map_or(0, |(_, bytes)| bytes.len());
        if channel.input.len() < 1 << 20 {
            channel.input.shrink_to(2 << 20);
        }
        outcome.map_err(|mut fault| {
            let offset = self.replication.backlog.end();
            self.end_group();
            self.end_stream(keys);
            let (Fault::Passing(cause) | Fault::Lasting(cause)) = &mut fault;
            *cause = format!("at offset {offset}: {cause}");
            fault
        })
    }

    fn apply_parsed(
        &mut self,
        keys: &mut Keyspace,
        input: &[u8],
        applier: &mut Applier,
    ) -> Result<(), Fault> {
        let (
            Applier {
                session,
                requests,
                transaction,
                replies,
                is_report_due,
                ..
            },
            mut host,
        ) = (applier, ());
        *replies = Vec::with_capacity(64);
        let writer = if self.replication.is_from_peer {
            Writer::Peer
        } else {
            Writer::Mortise
        };
        let mut cx = Context::new(keys, self, *session, replies, &mut host)
            .with_source(Source::Primary(writer));
        let (mut words, mut start) = (SmallVec::<[&[u8]; 16]>::new(), 0);
        let mut cold_reads = Reads::new(&cx.core.config);
        for index in 0..requests.len() {
            if index % WINDOW == 0 {
                let window = index..requests.len().min(index + WINDOW);
                cx.keys.prefetch(
                    window
                        .clone()
                        .filter_map(|index| requests.get(index, input).word(1)),
                );
                if cx.keys.has_cold_values() {
                    cold_reads.clear();
                    let mut db = cx.keys.selected();
                    for index in window {
                        words.clear();
                        words.extend(requests.get(index, input).words());
                        if let Ok(command) = cx.core.table.resolve_replayed(&words) {
                            cold_reads.start(cx.keys, db, command, &words);
                            db = database_after(cx.keys, db, command, &words);
                        }
                    }
                    cx.keys.submit_reads();
                }
            }
            let request = requests.get(index, input);
            let bytes = input
                .get(start..request.end())
                .filter(|bytes| bytes.starts_with(b"*"));
            let bytes = bytes.ok_or_else(|| Fault::Lasting("a command is no array".into()))?;
            start = request.end();
            words.clear();
            words.extend(request.words());
            let command = cx.find_for_primary(&words)?;
            match (
                command.flags & (Flags::ASKS_FOR_ACK | Flags::MULTI | Flags::EXEC),
                &mut *transaction,
            ) {
                (Flags::ASKS_FOR_ACK, _) => *is_report_due = true,
                (Flags::MULTI, None) => *transaction = Some(Default::default()),
                (Flags::MULTI, Some(_)) | (Flags::EXEC, None) => {
                    return Err(cannot_apply(&words, b"it is out of place"));
                }
                (Flags::EXEC, Some((queue, earlier))) => {
                    queue.iter().try_for_each(|queued| {
                        cx.run_for_primary(queued.command, &queued.words())
                    })?;
                    cx.core.replication.backlog.append(earlier);
                    *transaction = None;
                }
                (_, Some((queue, _))) => {
                    // Checked now, so that no part of the transaction runs.
                    cx.admit_replayed(command)
                        .map_err(|error| cannot_apply(&words, error.text()))?;
                    queue.push(OwnedCommand::new(command, &words));
                }
                (_, None) => cx.run_for_primary(command, &words)?,
            }
            if let Some((_, earlier)) = transaction {
                earlier.extend_from_slice(bytes);
            } else {
                cx.core.end_group();
                cx.core.replication.backlog.append(bytes);
                cx.core.evict_after_applying(cx.keys);
            }
        }
        // Bytes that are in no command would be missing from the offset.
        if requests.finished_len() == start {
            Ok(())
        } else {
            Err(Fault::Lasting("a command is empty".into()))
        }
    }

    /// Acknowledges each second, when it is asked to, and when more of the AOF has been synced.
    pub(super) fn report_progress(
        &mut self,
        keys: &mut Keyspace,
        channel: &mut Channel,
        applier: &mut Applier,
    ) {
        self.save_after_flush(keys);
        let (offset, before) = (self.replication.backlog.end(), applier.synced);
        if self.config.files.is_aof_on {
            self.exchange_with_disk(keys, Duration::ZERO);
            let (log, unsynced) = (&self.durability.aof, &mut applier.unsynced);
            let is_crowded = unsynced.len() >= MOST_UNSYNCED;
            unsynced.pop_back_if(|(batch, _)| *batch == log.sent() || is_crowded);
            unsynced.push_back((log.sent(), offset));
            while let Some((_, offset)) = unsynced.pop_front_if(|(batch, _)| log.has_synced(*batch))
            {
                applier.synced = Some(offset);
            }
        }
        applier.is_report_due |= applier.synced != before
            || applier.has_reported_peers != self.effects.peers.has_peer
            || has_lasted(applier.last_report, 1, keys.now())
            || applier.last_report > keys.now();
        if applier.is_report_due && channel.is_flushed() {
            let [applied, synced] =
                [offset, applier.synced.unwrap_or(0)].map(|offset| offset.to_string());
            let mut words = vec!["REPLCONF", "ACK", &applied];
            if applier.synced.is_some() {
                words.extend(["FACK", &synced]);
            }
            // The primary chooses the names of renamed commands by this. Redis and Valkey ignore it.
            if self.effects.peers.has_peer {
                words.extend(["PEERS", "1"]);
            }
            applier.has_reported_peers = self.effects.peers.has_peer;
            channel.send(&words);
            (applier.last_report, applier.is_report_due) = (keys.now(), false);
        }
    }
}
