//! The engine as its owner sees it.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use mortise_encodings::{HashSeed, Rng};
use mortise_persistence::resp::Value;

use crate::clock::{Clock, SystemClock};
use crate::context::{Context, Core};
use crate::keyspace::{Keyspace, Sweep};
use crate::{Config, Host, Reception, SessionId, SessionState};

/// How long one call of [`Engine::tick`] works.
const SLICE: Duration = Duration::from_micros(200);

/// How often there is upkeep to look for.
const IDLE_PERIOD: Duration = Duration::from_millis(100);

/// Why an engine could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The `dir` directive names no folder that can be used.
    #[error("cannot use the folder {0:?}: {1}")]
    Folder(std::path::PathBuf, #[source] std::io::Error),
}

/// Says what an [`Engine`] is made with.
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    seed: Option<u64>,
    clock: Option<Box<dyn Clock>>,
}

impl Builder {
    /// Uses this configuration, and not the default.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Makes every hash and random choice follow from `seed`. Whoever knows it can make keys collide.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Takes the time from `clock`, and not from the operating system.
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// Opens the engine.
    pub fn build(self) -> Result<Engine, OpenError> {
        let Self { mut config, seed, clock } = self;
        let folder = config.dir.canonicalize().and_then(|folder| folder.read_dir().map(|_| folder));
        config.dir = folder.map_err(|cause| OpenError::Folder(config.dir.clone(), cause))?;
        // Clients see the order of hashes and the random choices, so neither may follow from the other.
        let secret = |purpose: u8| match seed {
            Some(seed) => HashSeed(seed).hash(&[purpose]),
            None => RandomState::new().hash_one(purpose),
        };
        config.encodings.settings.seed = HashSeed(secret(0));
        let mut keys = Keyspace::new(config.databases, config.encodings.settings.seed);
        let mut core = Core::new(config, clock.unwrap_or_else(|| Box::new(SystemClock)), Rng::new(secret(1)));
        core.apply_config(&mut keys);
        Ok(Engine { keys, core, sweep: Sweep::default(), own_session: None })
    }
}

/// The databases, the sessions and the commands.
pub struct Engine {
    pub(crate) keys: Keyspace,
    pub(crate) core: Core,
    sweep: Sweep,
    /// The session of [`execute`](Self::execute).
    own_session: Option<SessionId>,
}

impl Engine {
    /// Starts to make an engine.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The configuration, as `CONFIG SET` has left it.
    pub fn config(&self) -> &Config {
        &self.core.config
    }

    /// Runs a command, such as `&["GET", "key"]`, in a session that the engine keeps for the purpose.
    ///
    /// Nothing else can happen during the call, so a blocking command answers as if its time were up.
    /// Only a command's first reply is returned: use [`call`](Self::call) for subscriptions.
    pub fn execute(&mut self, words: &[impl AsRef<[u8]>]) -> Value {
        let is_ready = |&id: &SessionId| self.core.sessions[id].state == SessionState::Ready;
        let session = self.own_session.filter(is_ready).unwrap_or_else(|| {
            self.own_session.take().inspect(|&closing| self.close_session(closing));
            self.open_session()
        });
        self.own_session = Some(session);
        self.core.sessions[session].outbox.clear();
        self.run(session, words, false).into_iter().next().unwrap_or(Value::Null)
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
        self.reception().read_clock();
        let Self { keys, core, sweep, .. } = self;
        let (started, mut is_busy) = (Instant::now(), false);
        while !is_busy && sweep.step(keys) {
            core.follow_journal(keys, None);
            core.end_unit();
            is_busy = started.elapsed() >= SLICE;
        }
        core.ring_alarms(keys, host);
        core.serve_waiters(keys, host);
        let until_alarm = Duration::from_millis(core.blocked.next_alarm().0.abs_diff(keys.now().0) + 1);
        if is_busy { Duration::ZERO } else { IDLE_PERIOD.min(until_alarm) }
    }

    /// Starts or stops keeping effects for [`take_effects`](Self::take_effects).
    pub fn record_effects(&mut self, record: bool) {
        self.core.effects.set_recording(record);
        self.core.choose_events(&mut self.keys);
    }

    /// Commands, in RESP, that repeat every change since the last call. Run on the same data at any
    /// time, they have the same result: `SPOP` comes as `SREM`, and a time to live as a deadline.
    pub fn take_effects(&mut self) -> Vec<u8> {
        self.core.effects.take()
    }

    fn run(&mut self, session: SessionId, words: &[impl AsRef<[u8]>], may_park: bool) -> Vec<Value> {
        let words: Vec<&[u8]> = words.iter().map(AsRef::as_ref).collect();
        let words = if words.is_empty() { &[&b""[..]][..] } else { &words };
        let mut output = Vec::new();
        if self.core.sessions.get(session).is_some_and(|session| session.state == SessionState::Ready) {
            self.reception().read_clock();
            let command = self.core.table.find(words[0]);
            let mut host = ();
            let mut cx = Context::new(&mut self.keys, &mut self.core, session, &mut output, &mut host);
            cx.may_park = may_park;
            cx.serve(command, words);
        }
        let mut rest = &output[..];
        std::iter::from_fn(|| Value::read(&mut rest).ok()).collect()
    }
}
