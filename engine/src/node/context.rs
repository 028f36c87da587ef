//! What a handler works with.

use std::sync::Arc;
use std::time::Duration;

use mortise_encodings::Rng;
use mortise_persistence::resp::ReplyWriter;
use mortise_store::eviction::Tuning;
use mortise_store::{Clock, CompressionSettings, Keyspace, TierSettings};

use crate::cluster::Cluster;
use crate::config::process::ShutdownOptions;
use crate::config::{Audience, Config};
use crate::durability::Durability;
use crate::node::Host;
use crate::node::admission::ScriptRules;
use crate::node::local_expiry::LocalExpiry;
use crate::node::memory::{Defrag, Limit, Probe};
use crate::node::migrate_connections::MigrateConnections;
use crate::node::supervision::{ClientChecks, Pause};
use crate::propagation::Effects;
use crate::protocol::command::{Catalog, Flags, Table};
use crate::protocol::{ConnectionInfo, Error, Limits, SessionId, Source, Wait, draw_id};
use crate::replication::Replication;
use crate::scripting::Scripts;
use crate::session::acl::{Acl, Users};
use crate::session::blocking::Blocked;
use crate::session::pubsub::Channels;
use crate::session::stats::hot_keys::HotKeys;
use crate::session::stats::{Stats, Timing};
use crate::session::tracking::Tracker;
use crate::session::watch::Watches;
use crate::session::{Session, Sessions};

/// What `DEBUG` can turn on.
#[derive(Default)]
pub(crate) struct Switches {
    pub(crate) skips_sweep: bool,
    pub(crate) skips_upkeep: bool,
    pub(crate) scripts_may_debug: bool,
}

/// All of an engine but its keys, so that a handler can hold a value and still reach the rest.
pub(crate) struct Core {
    pub(crate) config: Config,
    pub(crate) table: Arc<Table>,
    pub(crate) sessions: Sessions,
    pub(crate) effects: Effects,
    pub(crate) durability: Durability,
    pub(crate) replication: Replication,
    pub(crate) cluster: Option<Box<Cluster>>,
    pub(crate) watches: Watches,
    pub(crate) blocked: Blocked,
    pub(crate) local_expiry: LocalExpiry,
    pub(crate) channels: Channels,
    pub(crate) tracker: Tracker,
    pub(crate) scripts: Scripts,
    pub(crate) limit: Limit,
    pub(crate) defrag: Defrag,
    pub(crate) probe: Probe,
    pub(crate) acl: Acl,
    pub(crate) monitors: Vec<SessionId>,
    /// The sessions that wait for cold values, or for values to go cold.
    pub(crate) awaiting_tier: Vec<SessionId>,
    pub(crate) pause: Pause,
    pub(crate) client_checks: ClientChecks,
    pub(crate) stats: Stats,
    pub(crate) timing: Timing,
    pub(crate) switches: Switches,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) rng: Rng,
    pub(crate) started: Duration,
    /// What tells this run from any other.
    pub(crate) run_id: String,
    pub(crate) migrate_connections: MigrateConnections,
    pub(crate) hot_keys: Option<Box<HotKeys>>,
    /// The shutdown that the owner has asked for, and that is still to come.
    pub(crate) wanted_shutdown: Option<ShutdownOptions>,
    pub(crate) is_stopped: bool,
}

impl Core {
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.config.types.catalog
    }

    /// What `INFO` and `HELLO` call the way that it runs.
    pub(crate) fn mode(&self) -> &'static str {
        if self.cluster.is_some() {
            "cluster"
        } else {
            "standalone"
        }
    }

    pub(crate) fn new(
        config: Config,
        users: Users,
        clock: Box<dyn Clock>,
        mut rng: Rng,
        durability: Durability,
    ) -> Self {
        let run_id = draw_id(&mut rng);
        Self {
            table: Arc::new(Table::new(&config.types.catalog, &config.renamed)),
            config,
            sessions: Sessions::default(),
            effects: Effects::default(),
            replication: Replication::new(run_id.clone()),
            cluster: None,
            watches: Watches::default(),
            blocked: Blocked::default(),
            local_expiry: LocalExpiry::default(),
            channels: Channels::default(),
            tracker: Tracker::default(),
            scripts: Scripts::default(),
            limit: Limit::default(),
            defrag: Defrag::default(),
            probe: Probe::default(),
            acl: Acl::new(users),
            monitors: Vec::new(),
            awaiting_tier: Vec::new(),
            pause: Pause::default(),
            client_checks: ClientChecks::default(),
            stats: Stats::new(Default::default()),
            timing: Timing::new(),
            switches: Switches::default(),
            started: clock.now(),
            run_id,
            clock,
            rng,
            durability,
            migrate_connections: MigrateConnections::default(),
            hot_keys: None,
            wanted_shutdown: None,
            is_stopped: false,
        }
    }

    /// Passes the configuration on to the parts that keep a copy of theirs.
    pub(crate) fn apply_config(&mut self, keys: &mut Keyspace) {
        self.sessions.output_limits = self.config.output_limits;
        let background_cpus = self.config.files.affinity.background();
        keys.set_laziness(self.config.laziness, background_cpus);
        keys.set_prefetch(self.config.prefetches);
        let memory = &self.config.memory;
        keys.set_parameters(&self.config.encodings.settings.parameters);
        keys.set_policy(
            memory.policy,
            Tuning {
                capacity: memory.limit,
                ..memory.tuning
            },
        );
        let tier = TierSettings {
            memory_limit: memory.limit,
            hides_keys: self.config.hides_user_data,
            ..memory.tier
        };
        keys.configure_tier(tier, &self.config.encodings, &self.config.types);
        let compression = CompressionSettings {
            trains_inline: self.clock.is_simulated(),
            training_cpus: background_cpus,
            ..memory.compression
        };
        keys.set_compression(&self.config.encodings, compression);
        self.configure_timing();
        self.acl.log.entries.truncate(self.config.access.log_len);
        self.tracker
            .limit(self.config.tracking_table_max_keys, &mut self.sessions);
        self.limit.reset();
        self.reserve_for_clients();
        self.defrag.reset();
        self.count_replicas(keys.now());
        self.cluster
            .iter_mut()
            .for_each(|cluster| cluster.configure(&self.config));
        self.durability.has_actions = true;
        self.choose_events(keys);
    }
}

pub(crate) struct Context<'a> {
    pub(crate) keys: &'a mut Keyspace,
    pub(crate) core: &'a mut Core,
    pub(crate) reply: ReplyWriter<'a>,
    pub(crate) host: &'a mut dyn Host,
    pub(crate) id: SessionId,
    /// The name of the running command, for the errors that give it.
    pub(crate) name: &'static str,
    pub(crate) flags: Flags,
    /// Whether the client's latest command has reached its handler, and was not refused or queued.
    pub(crate) has_run: bool,
    pub(crate) source: Source,
    /// The source of the outermost command, such as the `EVAL` whose script has called the running one.
    pub(crate) root: Source,
    /// Whether a blocking command may wait.
    pub(crate) may_park: bool,
    /// What the command that has just run asked to wait for, having replied nothing.
    pub(crate) wait: Option<Wait>,
    /// The hard `client-output-buffer-limit` of the session's connection.
    pub(crate) output_limit: usize,
    /// What the script may do, if the source is one.
    pub(crate) script: ScriptRules,
    /// Whether the error that a script is ending with is that of one of its commands, and so has been counted.
    pub(crate) is_error_counted: bool,
}

impl<'a> Context<'a> {
    /// The context of an open session, whose replies go to `output`.
    #[inline]
    pub(crate) fn new(
        keys: &'a mut Keyspace,
        core: &'a mut Core,
        id: SessionId,
        output: &'a mut Vec<u8>,
        host: &'a mut dyn Host,
    ) -> Self {
        let session = &mut core.sessions[id];
        session.last_active = keys.now();
        keys.select(session.db);
        if !session.outbox.is_empty() {
            core.durability.group_commit.flush_outbox(
                session.id,
                &mut session.pending_replies,
                &mut session.outbox,
            );
            output.append(&mut session.outbox);
        }
        let reply = ReplyWriter::new(output, session.protocol);
        keys.set_no_touch(session.is_no_touch);
        Self::with_reply(keys, core, id, Source::Client, reply, host)
    }

    /// The same, within a command of the session's.
    #[inline]
    pub(crate) fn with_reply(
        keys: &'a mut Keyspace,
        core: &'a mut Core,
        id: SessionId,
        source: Source,
        reply: ReplyWriter<'a>,
        host: &'a mut dyn Host,
    ) -> Self {
        core.timing.restart();
        Self::untimed(keys, core, id, source, reply, host)
    }

    /// The same, for work that is not timed.
    #[inline(always)]
    pub(crate) fn untimed(
        keys: &'a mut Keyspace,
        core: &'a mut Core,
        id: SessionId,
        source: Source,
        reply: ReplyWriter<'a>,
        host: &'a mut dyn Host,
    ) -> Self {
        Self {
            keys,
            core,
            reply,
            host,
            id,
            name: "",
            flags: Flags::empty(),
            has_run: false,
            source,
            root: source,
            may_park: !source.is_nested(),
            wait: None,
            output_limit: usize::MAX,
            script: ScriptRules::default(),
            is_error_counted: false,
        }
    }

    /// Has the commands come from `source`, and not from the session's client.
    #[must_use]
    pub(crate) fn with_source(self, source: Source) -> Self {
        Self {
            source,
            root: source,
            may_park: !source.is_nested(),
            ..self
        }
    }

    #[inline]
    pub(crate) fn session(&mut self) -> &mut Session {
        &mut self.core.sessions[self.id]
    }

    #[inline]
    pub(crate) fn limits(&self) -> Limits {
        Limits::of(self.root, &self.core.config)
    }

    /// Whether the running command, or the script that has called it, comes from a file or from the primary.
    #[inline]
    pub(crate) fn is_replayed(&self) -> bool {
        self.root.is_replay()
    }

    /// Whether it comes from a file.
    #[inline]
    pub(crate) fn is_loading(&self) -> bool {
        matches!(self.root, Source::Snapshot | Source::Aof(_))
    }

    /// Sends what has arisen for the session since its last reply.
    #[inline]
    pub(crate) fn flush_outbox(&mut self) {
        let session = &mut self.core.sessions[self.id];
        if !session.outbox.is_empty() {
            self.core.durability.group_commit.flush_outbox(
                session.id,
                &mut session.pending_replies,
                &mut session.outbox,
            );
            self.reply.raw(&std::mem::take(&mut session.outbox));
        }
    }

    /// Has the session wait. Where nothing may wait, the caller replies as if the time were up.
    #[must_use]
    pub(crate) fn wait_for(&mut self, wait: Wait) -> bool {
        self.wait = self.may_park.then_some(wait);
        self.may_park
    }

    /// The connection behind a session, which may be the link to the primary.
    pub(crate) fn connection(&self, id: SessionId) -> ConnectionInfo {
        let link = self
            .core
            .replication
            .upstream
            .session
            .as_ref()
            .filter(|(own, _)| *own == id);
        link.map(|(_, connection)| connection.clone())
            .or_else(|| self.host.connection(id))
            .unwrap_or_default()
    }

    /// Whether the session is among `audience`. One that has no connection is local.
    pub(crate) fn is_among(&self, audience: Audience) -> bool {
        match audience {
            Audience::Local => self
                .host
                .connection(self.id)
                .is_none_or(|connection| connection.is_local),
            _ => audience == Audience::Everybody,
        }
    }

    /// Fails with `error` on a node of a cluster.
    pub(crate) fn check_standalone(&self, error: &'static str) -> Result<(), Error> {
        self.core.config.cluster.check_disabled(error)
    }

    /// The error of the running command having the wrong number of arguments.
    pub(crate) fn arity_error(&self) -> Error {
        Error::arity(self.name)
    }
}
