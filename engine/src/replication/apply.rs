//! Runs a primary's commands, and tells it how far that has come.
//!
//! Nothing expires meanwhile, since the primary sends its own expiries. A command that fails here has succeeded there, so
//! it ends the link for good. A transaction counts only once all of it has come.

use std::collections::VecDeque;
use std::time::Duration;

use mortise_persistence::resp::Requests;
use mortise_store::{Keyspace, UnixMillis};
use smallvec::SmallVec;

use super::has_lasted;
use super::link::{Channel, Fault};
use crate::node::{Context, Core};
use crate::protocol::command::{Command, Flags, OwnedCommand};
use crate::protocol::{SessionId, Source, Writer};

/// How many keys are prefetched at once.
const WINDOW: usize = 32;
const MOST_UNSYNCED: usize = 64;

pub(super) struct Follower {
    session: SessionId,
    requests: Requests,
    /// The commands since `MULTI`, and the bytes that they came in.
    transaction: Option<(Vec<OwnedCommand>, Vec<u8>)>,
    replies: Vec<u8>,
    /// Batches of the log, each with the offset that lasts once it does.
    unsynced: VecDeque<(u64, u64)>,
    synced: Option<u64>,
    last_report: UnixMillis,
    is_report_due: bool,
    has_reported_peers: bool,
}

impl Follower {
    pub(super) fn new(session: SessionId) -> Self {
        let (requests, transaction, replies, unsynced, synced, last_report) = Default::default();
        Self {
            session,
            requests,
            transaction,
            replies,
            unsynced,
            synced,
            last_report,
            is_report_due: true,
            has_reported_peers: false,
        }
    }
}

fn cannot_apply(words: &[&[u8]], cause: &[u8]) -> String {
    let [name, cause] = [words[0], cause].map(|text| text[..text.len().min(200)].escape_ascii());
    format!("cannot apply {name}: {cause}")
}

impl Context<'_> {
    fn find_for_primary(&self, words: &[&[u8]]) -> Result<&'static Command, String> {
        let table = &self.core.table;
        table.resolve_replayed(words).map_err(|error| match table.find_logged(words[0]) {
            Some(_) => cannot_apply(words, error.text()),
            None => cannot_apply(words, b"no such command here"),
        })
    }

    fn run_for_primary(&mut self, command: &'static Command, words: &[&[u8]]) -> Result<(), String> {
        self.reply.rewind(0);
        self.limit_reply();
        let changes = self.keys.changes();
        let outcome = self.dispatch(Ok(command), words);
        // Redis 6.2 can pass on a script itself, and does so if it has written, even if it has then failed.
        let has_failed_there_too = command.flags.contains(Flags::SCRIPT)
            && self.keys.changes() != changes
            && outcome.as_ref().is_err_and(|error| !error.kind().is_local());
        let outcome = if has_failed_there_too { Ok(()) } else { outcome };
        let session = self.session();
        (session.last_command, session.commands_run) = (Some(command), session.commands_run + 1);
        outcome.map_err(|error| cannot_apply(words, error.text()))
    }
}

impl Core {
    /// Applies all the whole commands in the input.
    pub(super) fn apply(
        &mut self,
        keys: &mut Keyspace,
        channel: &mut Channel,
        follower: &mut Follower,
    ) -> Result<(), Fault> {
        if channel.input.is_empty() {
            return Ok(());
        }
        keys.suspend_expiry(true);
        let outcome = loop {
            let parsed = follower.requests.parse(&mut channel.input, usize::MAX);
            let (outcome, is_full) =
                (self.apply_parsed(keys, &channel.input, follower), follower.requests.is_full());
            channel.input.drain(..follower.requests.release());
            if outcome.is_err() || parsed.is_err() || !is_full {
                break outcome.and(parsed.map_err(|cause| cause.to_string()));
            }
        };
        keys.suspend_expiry(false);
        self.durability.group_commit.set_aside();
        self.replication.db = self.sessions[follower.session].db;
        let upstream = &mut self.replication.upstream;
        upstream.unapplied =
            channel.input.len() + follower.transaction.as_ref().map_or(0, |(_, bytes)| bytes.len());
        if channel.input.len() < 1 << 20 {
            channel.input.shrink_to(2 << 20);
        }
        outcome.map_err(|cause| {
            let offset = self.replication.backlog.end();
            self.end_group();
            self.end_stream(keys);
            Fault::Lasting(format!("at offset {offset}: {cause}"))
        })
    }

    fn apply_parsed(
        &mut self,
        keys: &mut Keyspace,
        input: &[u8],
        follower: &mut Follower,
    ) -> Result<(), String> {
        let (Follower { session, requests, transaction, replies, is_report_due, .. }, mut host) =
            (follower, ());
        *replies = Vec::with_capacity(64);
        let writer = if self.replication.is_from_peer { Writer::Peer } else { Writer::Mortise };
        let mut cx =
            Context::new(keys, self, *session, replies, &mut host).with_source(Source::Primary(writer));
        let (mut words, mut start) = (SmallVec::<[&[u8]; 16]>::new(), 0);
        for index in 0..requests.len() {
            if index % WINDOW == 0 {
                let window = index..requests.len().min(index + WINDOW);
                cx.keys.prefetch(window.filter_map(|index| requests.get(index, input).word(1)));
            }
            let request = requests.get(index, input);
            let bytes = input.get(start..request.end()).filter(|bytes| bytes.starts_with(b"*"));
            let bytes = bytes.ok_or("a command is no array")?;
            start = request.end();
            words.clear();
            words.extend(request.words());
            let command = cx.find_for_primary(&words)?;
            match (command.flags & (Flags::ASKS_FOR_ACK | Flags::MULTI | Flags::EXEC), &mut *transaction) {
                (Flags::ASKS_FOR_ACK, _) => *is_report_due = true,
                (Flags::MULTI, None) => *transaction = Some(Default::default()),
                (Flags::MULTI, Some(_)) | (Flags::EXEC, None) => {
                    return Err(cannot_apply(&words, b"it is out of place"));
                }
                (Flags::EXEC, Some((queue, earlier))) => {
                    queue
                        .iter()
                        .try_for_each(|queued| cx.run_for_primary(queued.command, &queued.words()))?;
                    cx.core.replication.backlog.append(earlier);
                    *transaction = None;
                }
                (_, Some((queue, _))) => {
                    // Checked now, so that no part of the transaction runs.
                    cx.admit_replayed(command).map_err(|error| cannot_apply(&words, error.text()))?;
                    queue.push(OwnedCommand::new(command, &words));
                }
                (_, None) => cx.run_for_primary(command, &words)?,
            }
            if let Some((_, earlier)) = transaction {
                earlier.extend_from_slice(bytes);
            } else {
                cx.core.end_group();
                cx.core.replication.backlog.append(bytes);
            }
        }
        // Bytes that are in no command would be missing from the offset.
        if requests.finished_len() == start { Ok(()) } else { Err("a command is empty".into()) }
    }

    /// Acknowledges each second, when it is asked to, and when more of the log has been synced.
    pub(super) fn report_progress(
        &mut self,
        keys: &mut Keyspace,
        channel: &mut Channel,
        follower: &mut Follower,
    ) {
        self.save_after_flush(keys);
        let (offset, before) = (self.replication.backlog.end(), follower.synced);
        if self.config.files.is_aof_on {
            self.exchange_with_disk(keys, Duration::ZERO);
            let (log, unsynced) = (&self.durability.log, &mut follower.unsynced);
            let is_crowded = unsynced.len() >= MOST_UNSYNCED;
            unsynced.pop_back_if(|(batch, _)| *batch == log.sent() || is_crowded);
            unsynced.push_back((log.sent(), offset));
            while let Some((_, offset)) = unsynced.pop_front_if(|(batch, _)| log.has_synced(*batch)) {
                follower.synced = Some(offset);
            }
        }
        follower.is_report_due |= follower.synced != before
            || follower.has_reported_peers != self.effects.peers.has_peer
            || has_lasted(follower.last_report, 1, keys.now())
            || follower.last_report > keys.now();
        if follower.is_report_due && channel.is_flushed() {
            let [applied, synced] = [offset, follower.synced.unwrap_or(0)].map(|offset| offset.to_string());
            let mut words = vec!["REPLCONF", "ACK", &applied];
            if follower.synced.is_some() {
                words.extend(["FACK", &synced]);
            }
            // The primary chooses the names of renamed commands by this. Redis and Valkey ignore it.
            if self.effects.peers.has_peer {
                words.extend(["PEERS", "1"]);
            }
            follower.has_reported_peers = self.effects.peers.has_peer;
            channel.send(&words);
            (follower.last_report, follower.is_report_due) = (keys.now(), false);
        }
    }
}
