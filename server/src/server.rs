//! The engine's loop: wait for the sockets, run all that is ready, and send what comes of it.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use mortise_engine::{
    Bus, Config, ConnectionInfo, Engine, FrontInfo, Host, Line, PrimaryLink, Reception, SessionId,
    SessionState, Turn,
};
use rustls::{ClientConfig, StreamOwned};

use crate::bell::Bell;
use crate::bus::{Links, MOST_LINKS};
use crate::config_file::ConfigFile;
use crate::entrance::{Entrance, LOBBY};
use crate::process;
use crate::signals::ShutdownSignals;
use crate::sockets::{self, Arrivals, Departure, Limits, Loan, Sockets, Standing};
use crate::tls;
use crate::wires::{self, Wires};

pub(crate) struct Server {
    /// They go first, since they watch descriptors below.
    sockets: Box<dyn Sockets>,
    entrance: Entrance,
    wires: Wires,
    bus: Option<Links>,
    /// For `MIGRATE`.
    dial_tls: Option<Arc<ClientConfig>>,
    config_file: Option<Box<ConfigFile>>,
    signals: ShutdownSignals,
    bell: Arc<Bell>,
    /// What `INFO` tells, but for what the sockets count.
    front: FrontInfo,
    arrivals: Arrivals,
    /// The loans whose next command may run a script.
    at_scripts: VecDeque<Loan>,
    /// The session whose turn is being served alone, and whether its socket knows that it is being debugged.
    alone: Option<SessionId>,
    is_debugging: bool,
    /// Kept between rounds for their capacity.
    turns: Vec<Turn<'static>>,
    outcomes: Vec<(usize, SessionState, bool)>,
}

impl Server {
    pub(crate) fn start(config: &Config, config_file: Option<Box<ConfigFile>>) -> io::Result<Self> {
        let bell = Arc::new(Bell::new()?);
        let mut sockets = sockets::open(config, &bell)?;
        sockets.watch(bell.as_fd().as_raw_fd())?;
        let signals = ShutdownSignals::register()?;
        sockets.watch(signals.descriptor())?;
        let entrance = Entrance::open(config)?;
        sockets.watch(entrance.descriptor())?;
        let dial_tls = check_outward_tls(config)
            .map_err(|cause| io::Error::other(format!("cannot set up TLS: {cause}")))?;
        let bus = config.is_node().then(|| Links::open(config)).transpose()?;
        bus.iter().try_for_each(|bus| sockets.watch(bus.descriptor()))?;
        let wires = Wires::new()?;
        sockets.watch(wires.descriptor())?;
        let mut front = FrontInfo::default();
        (front.backend, front.port, front.config_file) =
            (sockets.backend(), config.port(), config_file.as_ref().map(|file| file.path.clone()));
        let (arrivals, at_scripts, alone, is_debugging, turns, outcomes) = Default::default();
        Ok(Self {
            sockets,
            entrance,
            wires,
            bus,
            dial_tls,
            config_file,
            signals,
            bell,
            front,
            arrivals,
            at_scripts,
            alone,
            is_debugging,
            turns,
            outcomes,
        })
    }

    /// Ends the wait for the sockets.
    pub(crate) fn waker(&self) -> Waker {
        Arc::clone(&self.bell).into()
    }

    pub(crate) fn run(mut self, mut engine: Engine) -> io::Result<()> {
        let (version, mut timeout) = (env!("CARGO_PKG_VERSION"), Duration::ZERO);
        tracing::info!("Mortise {version} is ready to accept connections, on {}", self.front.backend);
        while !engine.reception().has_shut_down() {
            self.receive(&mut engine.reception(), timeout)?;
            timeout = engine.tick(&mut self);
            self.respond(&mut engine.reception());
            if engine.reception().has_work() {
                timeout = Duration::ZERO;
            } else if let Some(time) = self.entrance.alarm() {
                timeout = timeout.min(time.saturating_duration_since(Instant::now()));
            }
        }
        tracing::info!("shutting down");
        // Freeing every key would only keep the process from ending.
        std::mem::forget(engine);
        self.sockets.finish()
    }

    /// The first half of a round: takes what has arrived, and runs it.
    fn receive(&mut self, engine: &mut Reception<'_>, timeout: Duration) -> io::Result<()> {
        self.sockets.wait(timeout, &mut |fd| {
            if fd == self.signals.descriptor() {
                if self.signals.take() {
                    engine.request_shutdown();
                }
            } else if fd == self.wires.descriptor() {
                self.wires.stir();
            } else if let Some(bus) = self.bus.as_mut().filter(|bus| fd == bus.descriptor()) {
                bus.stir();
            } else if fd != self.bell.as_fd().as_raw_fd() {
                self.entrance.stir();
            }
        })?;
        self.entrance.accept(engine, &mut *self.sockets);
        self.sockets.collect(&mut self.arrivals);
        // The engine hears first, so that nothing is handed to a client that is known to have left.
        self.see_off(engine);
        self.serve(engine);
        while let Some(loan) = self.at_scripts.pop_front() {
            self.serve_alone(engine, loan);
        }
        Ok(())
    }

    /// The second half: sends what has come of it.
    fn respond(&mut self, engine: &mut Reception<'_>) {
        self.sockets.follow(Limits::of(engine.config()));
        engine.deliver(|delivery| {
            let standing = Standing {
                state: delivery.state,
                output_limit: delivery.output_limit,
                is_stranger: delivery.is_stranger,
            };
            self.sockets.deliver(delivery.session, delivery.bytes, standing);
        });
        self.sockets.flush(&mut self.arrivals.departures);
        self.bus.iter_mut().for_each(Links::flush);
        self.see_off(engine);
        self.entrance.empty_lobby(engine, &mut *self.sockets);
    }

    /// Closes the sessions of the clients that have left.
    fn see_off(&mut self, engine: &mut Reception<'_>) {
        for departure in self.arrivals.departures.drain(..) {
            match departure {
                Departure::Final(session) => engine.close_session(session),
                Departure::WhileParked(session) => engine.hang_up(session),
            }
        }
    }

    /// Gives the engine one turn of each loan. A turn stops at a script, unless one is running and it will be refused.
    fn serve(&mut self, engine: &mut Reception<'_>) {
        let (mut loans, is_busy) = (std::mem::take(&mut self.arrivals.loans), self.alone.is_some());
        loans.extend(self.at_scripts.drain(..));
        let mut turns = recycle(std::mem::take(&mut self.turns));
        turns.extend(
            loans.iter_mut().map(Loan::turn).map(|turn| if is_busy { turn } else { turn.until_script() }),
        );
        engine.serve(&mut turns, self);
        self.outcomes
            .extend(turns.iter().map(|turn| (turn.next_request(), turn.state(), turn.is_at_script())));
        self.turns = recycle(turns);
        for (mut loan, (next, state, is_at_script)) in loans.drain(..).zip(self.outcomes.drain(..)) {
            loan.buffers.advance(next);
            let standing = Standing::of(engine, loan.session, state);
            if !is_at_script || state != SessionState::Ready {
                self.sockets.give_back(loan, standing);
                continue;
            }
            // Its replies so far go ahead of whatever it is sent while a script runs.
            if !loan.buffers.output.is_empty() {
                self.sockets.deliver(loan.session, &loan.buffers.output, standing);
                loan.buffers.output.clear();
            }
            self.at_scripts.push_back(loan);
        }
        self.arrivals.loans = loans;
    }

    /// Gives a turn to a loan that has a script to run, during which the others may be attended.
    fn serve_alone(&mut self, engine: &mut Reception<'_>, mut loan: Loan) {
        let session = loan.session;
        self.alone = Some(session);
        let mut turns = [loan.turn()];
        engine.serve(&mut turns, self);
        let (next, state) = (turns[0].next_request(), turns[0].state());
        self.follow_debugger(engine);
        self.alone = None;
        loan.buffers.advance(next);
        self.sockets.give_back(loan, Standing::of(engine, session, state));
    }

    fn follow_debugger(&mut self, engine: &Reception<'_>) {
        if let Some(session) = self.alone.filter(|_| self.is_debugging != engine.is_debugging()) {
            self.is_debugging = engine.is_debugging();
            self.sockets.set_debugged(session, self.is_debugging);
        }
    }
}

/// Makes room for `maxclients`, and says how many clients there is room for beside the server's own files.
pub(crate) fn raise_file_limit(config: &Config) -> io::Result<usize> {
    let reserved = 2 * config.io_threads() + LOBBY + 30;
    let links = if config.is_node() { MOST_LINKS } else { 0 };
    let limit = rlimit::increase_nofile_limit((config.maxclients() + reserved + links) as u64)? as usize;
    Ok(limit.saturating_sub(reserved + links.min(limit / 4)).max(1))
}

/// Reads the files for the connections that this server opens, and gives the settings for `MIGRATE`.
fn check_outward_tls(config: &Config) -> Result<Option<Arc<ClientConfig>>, Box<dyn std::error::Error>> {
    tls::configure_client(config, "tls-replication")
        .and_then(|_| tls::configure_client(config, "tls-cluster"))
}

/// An empty vector with the same memory, for turns that borrow anew.
fn recycle<'a>(turns: Vec<Turn<'_>>) -> Vec<Turn<'a>> {
    turns.into_iter().map_while(|_| None).collect()
}

impl Host for Server {
    fn connection(&self, session: SessionId) -> Option<ConnectionInfo> {
        self.sockets.describe(session)
    }

    fn front(&self) -> FrontInfo {
        let mut front = self.front.clone();
        front.rejected_connections = self.entrance.rejected;
        self.sockets.report(&mut front);
        front
    }

    fn buffer_bytes(&self) -> usize {
        self.sockets.buffer_bytes()
    }

    fn referenced_bytes(&self) -> usize {
        self.sockets.referenced_bytes()
    }

    fn attend(&mut self, engine: &mut Reception<'_>, patience: Duration) -> bool {
        self.follow_debugger(engine);
        self.respond(engine);
        let outcome = self
            .receive(engine, patience)
            .inspect_err(|error| tracing::warn!("cannot wait for the sockets: {error}"));
        engine.tick_bus(self);
        self.respond(engine);
        outcome.is_ok()
    }

    fn reconfigure(&mut self, config: &Config, name: &str) -> Result<(), String> {
        if name.starts_with("tls-") {
            self.dial_tls = check_outward_tls(config).map_err(|cause| cause.to_string())?;
            self.bus.iter_mut().try_for_each(|bus| bus.renew_tls(config))?;
            self.entrance.renew_tls(config)?;
        }
        if matches!(name, "bind" | "port" | "tls-port") {
            let what = if name == "bind" {
                "Failed to bind to specified addresses"
            } else {
                "Unable to listen on this port"
            };
            let bus = self.bus.iter_mut().try_for_each(|bus| bus.listen(config));
            bus.and_then(|()| self.entrance.listen(config)).map_err(|cause| format!("{what}: {cause}"))?;
            self.front.port = config.port();
        }
        if name == "maxclients" {
            let room = raise_file_limit(config).map_err(|cause| cause.to_string())?;
            if room < config.maxclients() {
                return Err(format!(
                    "The operating system is not able to handle the specified number of clients, try with {room}"
                ));
            }
        }
        process::follow_loglevel(config);
        Ok(())
    }

    fn rewrite_config(&mut self, config: &Config) -> Result<(), String> {
        match &self.config_file {
            Some(file) => file.rewrite(config).map_err(|cause| format!("Rewriting config file: {cause}")),
            None => ().rewrite_config(config),
        }
    }

    fn dial(&mut self, host: &str, port: u16, timeout: Duration) -> io::Result<Box<dyn Line>> {
        let stream = wires::connect(host, port, timeout)?;
        Ok(match &self.dial_tls {
            Some(tls) => Box::new(StreamOwned::new(tls::greet(tls, host)?, stream)),
            None => Box::new(stream),
        })
    }

    fn open_primary_link(
        &mut self,
        config: &Config,
        host: &str,
        port: u16,
    ) -> io::Result<Box<dyn PrimaryLink>> {
        self.wires.open(config, host, port, Arc::clone(&self.bell))
    }

    fn bus(&mut self) -> Option<&mut dyn Bus> {
        self.bus.as_mut().map(|bus| bus as _)
    }
}
