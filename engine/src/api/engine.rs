//! The engine as its owner sees it.

use std::io;
use std::path::Path;
use std::time::Duration;

use mortise_persistence::resp::Value;
use mortise_store::{Keyspace, Slice, Sweep, UnixMillis};

use crate::api::Builder;
use crate::config::Config;
use crate::durability::Purpose;
use crate::node::{Context, Core, Host, IDLE_PERIOD, Memory, Reception, Stats};
use crate::protocol::{OpenError, SessionId};
use crate::session::SessionState;

/// The attempts to evict between two looks at the time.
const EVICTIONS_PER_STEP: usize = 32;

/// The databases, the sessions and the commands, for a program that drives them itself. Most want a [`Db`](crate::Db).
///
/// Dropping it is a `SHUTDOWN FORCE`: it syncs the AOF, and takes a snapshot if there are save points.
pub struct Engine {
    pub(crate) keys: Keyspace,
    pub(crate) core: Core,
    sweep: Sweep,
    /// When the keyspace was last found to need no upkeep.
    idle_at: Option<UnixMillis>,
    /// The session of [`execute`](Self::execute).
    own_session: Option<SessionId>,
}

impl Engine {
    pub(crate) fn new(keys: Keyspace, core: Core) -> Self {
        Self {
            keys,
            core,
            sweep: Sweep::default(),
            idle_at: None,
            own_session: None,
        }
    }

    /// Starts to make an engine.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The configuration, as `CONFIG SET` has left it.
    pub fn config(&self) -> &Config {
        &self.core.config
    }

    /// Where the memory goes.
    pub fn memory(&mut self) -> Memory {
        self.core.report_memory(&self.keys)
    }

    /// The counts of keys, hits and evictions, and the state of the files.
    pub fn stats(&self) -> Stats {
        self.core.report_stats(&self.keys)
    }

    /// Runs a command, such as `&["GET", "key"]`, in a session that the engine keeps for the purpose.
    ///
    /// Nothing else can happen during the call, so a blocking command answers as if its time were up.
    /// It waits for the AOF as a client would. Only a command's first reply is returned:
    /// use [`call`](Self::call) for subscriptions. `CLIENT PAUSE` holds up neither.
    pub fn execute(&mut self, words: &[impl AsRef<[u8]>]) -> Value {
        let is_ready = |&id: &SessionId| self.core.sessions[id].state == SessionState::Ready;
        let session = self.own_session.filter(is_ready).unwrap_or_else(|| {
            self.own_session
                .take()
                .inspect(|&closing| self.close_session(closing));
            self.open_session()
        });
        self.own_session = Some(session);
        self.core.sessions[session].outbox.clear();
        self.run(session, words, false)
            .into_iter()
            .next()
            .unwrap_or(Value::Null)
    }

    /// Runs a command in a session, and returns all that the session was sent, in order.
    ///
    /// That is usually one reply. It is none if the session is parked, or was not ready for a command.
    pub fn call(&mut self, session: SessionId, words: &[impl AsRef<[u8]>]) -> Vec<Value> {
        self.run(session, words, true)
    }

    /// Opens a session, as for a new connection.
    pub fn open_session(&mut self) -> SessionId {
        self.reception().open_session()
    }

    /// Closes a session, and gives up whatever it was waiting for.
    pub fn close_session(&mut self, session: SessionId) {
        self.own_session.take_if(|own| *own == session);
        self.reception().close_session(session);
    }

    /// What a front deals with.
    pub fn reception(&mut self) -> Reception<'_> {
        Reception::new(&mut self.keys, &mut self.core)
    }

    /// Does a short slice of upkeep, such as removing expired keys. Returns how soon to call it again.
    pub fn tick(&mut self, host: &mut dyn Host) -> Duration {
        self.idle_at = None;
        self.end_round(host)
    }

    /// As [`tick`](Self::tick), for a front that calls it after each round of commands. Without a memory limit, an idle keyspace
    /// is looked at only once a millisecond.
    #[doc(hidden)]
    pub fn end_round(&mut self, host: &mut dyn Host) -> Duration {
        self.reception().read_clock();
        let Self {
            keys,
            core,
            sweep,
            idle_at,
            ..
        } = self;
        core.limit.begin_round(host);
        core.all_memory(keys);
        core.supervise(keys, host);
        let mut is_busy = false;
        keys.poll_tier(false);
        if *idle_at != Some(keys.now()) || core.config.memory.limit > 0 || keys.is_tiering() {
            core.limit.check_tables(keys);
            core.sample_statistics(keys, host);
            is_busy = !core.switches.skips_upkeep && core.tick_keyspace(keys, sweep);
            *idle_at = (!is_busy).then_some(keys.now());
        }
        keys.waive_defrag_backlog();
        let until_link = core.tick_link(keys, host);
        core.fire_timeouts(keys, host);
        core.serve_waiters(keys, host);
        let until_timeout = Duration::from_millis(
            core.blocked
                .next_timeout()
                .min(core.pause.next_end())
                .0
                .abs_diff(keys.now().0)
                + 1,
        );
        let until_disk = core.tick_durability(keys);
        let until_replicas = core.tick_replicas(keys, host);
        let until_handover = if core.pause.is_held {
            core.tick_handover(keys, host)
        } else {
            Duration::MAX
        };
        let until_bus = if core.cluster.is_some() {
            core.tick_cluster(keys, host)
        } else {
            Duration::MAX
        };
        let shutdown = core.wanted_shutdown.take().filter(|_| !core.is_stopped);
        if let Some(options) = shutdown {
            core.handle_signal(keys, options);
        }
        if is_busy || shutdown.is_some() || core.blocked.has_ready_keys() {
            Duration::ZERO
        } else {
            IDLE_PERIOD
                .min(until_timeout)
                .min(until_disk)
                .min(core.until_tier(keys))
                .min(until_link)
                .min(until_replicas)
                .min(until_handover)
                .min(until_bus)
        }
    }

    /// Adds what a file holds: a snapshot in either format, a file of commands, or all that a `.manifest` lists.
    ///
    /// After an error, what came before the fault may have been added. With [`OpenError::Cut`], all of it has.
    pub fn import(&mut self, path: impl AsRef<Path>) -> Result<(), OpenError> {
        self.load(path.as_ref(), None)
    }

    /// As [`import`](Self::import), but a key or a command that this engine lacks is left out, and named in `left_out`.
    #[doc(hidden)]
    pub fn import_what_loads(
        &mut self,
        path: impl AsRef<Path>,
        left_out: &mut Vec<String>,
    ) -> Result<(), OpenError> {
        self.load(path.as_ref(), Some(left_out))
    }

    fn load(&mut self, path: &Path, left_out: Option<&mut Vec<String>>) -> Result<(), OpenError> {
        self.reception().read_clock();
        let cut = self.core.import(&mut self.keys, path, left_out)?;
        cut.map_or(Ok(()), |cut| Err(OpenError::Cut(cut.path, cut.sound_len)))
    }

    /// Writes a snapshot to any file, in the format that the directives choose.
    pub fn export(&mut self, path: impl AsRef<Path>) -> io::Result<()> {
        self.reception().read_clock();
        self.core
            .save_now(&mut self.keys, Purpose::Export(path.as_ref().into()))
    }

    /// Starts or stops keeping effects for [`take_effects`](Self::take_effects). Stopping drops those not yet taken.
    pub fn record_effects(&mut self, record: bool) {
        self.core.gather_effects();
        let tap = &mut self.core.replication.tap;
        *tap = record.then(|| tap.take().unwrap_or_default());
        self.core.restart_effects(&mut self.keys);
    }

    /// Commands, in RESP, that repeat every change since the last call. Run on the same data at any
    /// time, they have the same result: `SPOP` comes as `SREM`, and a TTL as an expiry time.
    pub fn take_effects(&mut self) -> Vec<u8> {
        self.core.gather_effects();
        self.core
            .replication
            .tap
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default()
    }

    fn run(
        &mut self,
        session: SessionId,
        words: &[impl AsRef<[u8]>],
        may_park: bool,
    ) -> Vec<Value> {
        let words: Vec<&[u8]> = words.iter().map(AsRef::as_ref).collect();
        let words = if words.is_empty() {
            &[&b""[..]][..]
        } else {
            &words
        };
        let mut output = Vec::new();
        if self
            .core
            .sessions
            .get(session)
            .is_some_and(|session| session.state == SessionState::Ready)
        {
            self.reception().read_clock();
            let command = self.core.table.find(words[0]);
            let mut host = ();
            let mut cx = Context::new(
                &mut self.keys,
                &mut self.core,
                session,
                &mut output,
                &mut host,
            );
            cx.may_park = may_park;
            cx.make_room_now(command, words);
            cx.serve(command, words);
            self.core.sessions.recount(session);
            self.wait_until_released(session, &mut output);
        }
        let mut rest = &output[..];
        std::iter::from_fn(|| Value::read(&mut rest).ok()).collect()
    }

    fn wait_until_released(&mut self, session: SessionId, output: &mut Vec<u8>) {
        if self.core.durability.group_commit.is_engaged || self.keys.is_saving() {
            self.core.exchange_with_disk(&mut self.keys, Duration::ZERO);
        }
        while !self.core.sessions[session].pending_replies.is_empty() {
            let Core {
                durability,
                sessions,
                ..
            } = &mut self.core;
            output.extend(
                durability
                    .group_commit
                    .release(&mut sessions[session].pending_replies),
            );
            if sessions[session].pending_replies.is_empty() {
                return durability
                    .group_commit
                    .waiting_sessions
                    .retain(|&waiting| waiting != session);
            }
            self.core.wait_for_disk(&mut self.keys);
        }
    }
}

impl Core {
    /// A slice of expiry, eviction and defrag. Says whether more is waiting.
    fn tick_keyspace(&mut self, keys: &mut Keyspace, sweep: &mut Sweep) -> bool {
        let (mut slice, mut is_busy) = (Slice::begin(&*self.clock), false);
        // To remove a cold hash's fields, the sweep brings it into memory.
        if !keys.keeps_expired_keys()
            && !self.switches.skips_sweep
            && !self.is_demotion_behind(keys)
        {
            let started = self.timing.clock.raw();
            is_busy |= self.timed("expire-cycle", |core| {
                slice.work(|| {
                    let is_left = sweep.step(keys);
                    core.notify_observers(keys, None);
                    core.effects.skip_multi();
                    core.end_group();
                    is_left && !core.is_demotion_behind(keys)
                })
            });
            self.stats.sweep_nanos += self
                .timing
                .clock
                .delta_as_nanos(started, self.timing.clock.raw());
            self.stats.sweeps_cut_short += u64::from(is_busy);
        }
        is_busy |= slice.work(|| keys.expire_idempotence_records());
        is_busy |= !self.switches.skips_sweep && slice.work(|| self.expire_local_key(keys));
        is_busy |= slice.work(|| keys.tidy_evictor());
        if keys.has_cold_values() {
            // Writers may be waiting for it, so it has a slice of its own.
            is_busy |= Slice::begin(&*self.clock).work(|| keys.reclaim_tier());
        }
        if !keys.is_handing_over() && !self.is_stopped && self.may_free(keys) {
            is_busy |= self.timed("eviction-cycle", |core| {
                slice.work(|| core.work_off_backlog(keys, EVICTIONS_PER_STEP))
            });
        }
        is_busy |= self.timed("compression-cycle", |_| {
            if keys.is_saving() {
                // The snapshot's own slice is about as long. With whole slices, compression would more than double its time.
                slice.shortened().work(|| keys.continue_compression())
            } else {
                slice.work(|| keys.continue_compression())
            }
        });
        is_busy
            | self.timed("active-defrag-cycle", |core| {
                core.defrag
                    .work(keys, &core.config.memory, &*core.clock, slice, is_busy)
            })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if !self.core.is_stopped && !std::thread::panicking() {
            self.reception().read_clock();
            _ = self.core.prepare_to_stop(&mut self.keys, None);
            self.core.stop(&mut self.keys);
        }
    }
}
