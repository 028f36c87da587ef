//! Plays an application that keeps its cache in a real engine.

use std::time::Duration;

use indicatif::ProgressBar;
use mortise_engine::{Config, Engine, ManualClock, Value};

use super::error::Error;
use super::events::{Event, NAME_LEN, Operation, Trace};
use super::tally::Tally;

/// Any fixed date makes replays repeatable.
const START_UNIX_MILLIS: u64 = 1_800_000_000_000;

/// How often a server would give the engine time for upkeep.
const TICK_MILLIS: u64 = 100;

/// What the replays of one trace share.
pub(super) struct Replay<'a> {
    pub(super) trace: &'a Trace,
    /// How many events at the start do not count.
    pub(super) warm_up: u32,
    pub(super) seed: u64,
    pub(super) bar: &'a ProgressBar,
}

pub(super) struct Outcome {
    pub(super) tally: Tally,
    /// Whether the policy was seen to be charged for any memory.
    pub(super) has_metadata: bool,
}

impl Replay<'_> {
    pub(super) fn run(&self, config: &Config, maxmemory: u64) -> Result<Outcome, Error> {
        let mut config = config.clone();
        config
            .set("maxmemory", &maxmemory.to_string())
            .map_err(Error::engine)?;
        let mut client = Client::new(config, self.seed)?;
        let mut tally = Tally::default();
        let mut has_metadata = false;
        let mut indexes = 0..;
        for events in self.trace.blocks() {
            let events = events?;
            for (event, index) in events.iter().zip(&mut indexes) {
                client.wait_until(event.millis);
                match event.operation {
                    Operation::Read if index < self.warm_up => _ = client.read(event)?,
                    Operation::Read => tally.add(event, client.read(event)?),
                    Operation::Write => client.write(event)?,
                    Operation::Update => client.update(event)?,
                    Operation::Refill => client.refill(event)?,
                    Operation::Delete => client.delete(event.key)?,
                }
                if !has_metadata && index % 16 == 0 {
                    has_metadata = client.engine.memory().evictor > 0;
                }
            }
            self.bar.inc(events.len() as u64);
        }
        Ok(Outcome {
            tally,
            has_metadata,
        })
    }
}

pub(super) struct Client {
    engine: Engine,
    clock: ManualClock,
    millis: u64,
    next_tick: u64,
    /// Every value is a prefix of it. It has no digits, because the engine stores integers apart.
    filler: Vec<u8>,
}

impl Client {
    pub(super) fn new(config: Config, seed: u64) -> Result<Self, Error> {
        let clock = ManualClock::new(START_UNIX_MILLIS);
        let engine = Engine::builder()
            .config(config)
            .seed(seed)
            .clock(clock.clone())
            .build();
        let engine = engine.map_err(Error::engine)?;
        Ok(Self {
            engine,
            clock,
            millis: 0,
            next_tick: TICK_MILLIS,
            filler: Vec::new(),
        })
    }

    pub(super) fn write(&mut self, event: &Event) -> Result<(), Error> {
        if self.set(event)? {
            return Ok(());
        }
        // An application must not leave the old value to be read.
        self.delete(event.key)
    }

    pub(super) fn delete(&mut self, key: u32) -> Result<(), Error> {
        checked(self.engine.execute(&[&b"DEL"[..], &name(key)])).map(drop)
    }

    pub(super) fn used_memory(&mut self) -> u64 {
        self.engine.memory().used as u64
    }

    fn wait_until(&mut self, millis: u64) {
        self.clock
            .advance(Duration::from_millis(millis - self.millis));
        self.millis = millis;
        if millis >= self.next_tick {
            // A tick is cut off by real time. Finishing its work keeps the machine's speed out of the result.
            while self.engine.tick(&mut ()).is_zero() {}
            self.next_tick = millis + TICK_MILLIS;
        }
    }

    /// Says whether the key was there, and stores it if not. `TOUCH` is a read that copies no value.
    fn read(&mut self, event: &Event) -> Result<bool, Error> {
        let reply = checked(self.engine.execute(&[&b"TOUCH"[..], &name(event.key)]))?;
        let is_hit = reply == Value::Int(1);
        if !is_hit {
            self.set(event)?;
        }
        Ok(is_hit)
    }

    fn refill(&mut self, event: &Event) -> Result<(), Error> {
        _ = checked(self.engine.execute(&["CLIENT", "NO-TOUCH", "ON"]))?;
        self.write(event)?;
        checked(self.engine.execute(&["CLIENT", "NO-TOUCH", "OFF"])).map(drop)
    }

    fn update(&mut self, event: &Event) -> Result<(), Error> {
        let Some(ttl) = event.ttl_seconds else {
            return self.read(event).map(drop);
        };
        let ttl = ttl.to_string();
        let words = [&b"EXPIRE"[..], &name(event.key), ttl.as_bytes()];
        if checked(self.engine.execute(&words))? == Value::Int(0) {
            self.set(event)?;
        }
        Ok(())
    }

    /// Returns `false` if memory is full and the policy may evict nothing.
    fn set(&mut self, event: &Event) -> Result<bool, Error> {
        let len = event.value_len as usize;
        self.filler.resize(len.max(self.filler.len()), b'v');
        let name = name(event.key);
        let value = &self.filler[..len];
        let reply = match event.ttl_seconds.map(|ttl| ttl.to_string()) {
            Some(ttl) => self
                .engine
                .execute(&[&b"SET"[..], &name, value, b"EX", ttl.as_bytes()]),
            None => self.engine.execute(&[&b"SET"[..], &name, value]),
        };
        match reply {
            Value::Error(message) if message.starts_with(b"OOM") => Ok(false),
            reply => checked(reply).map(|_| true),
        }
    }
}

fn checked(reply: Value) -> Result<Value, Error> {
    match reply {
        Value::Error(message) => Err(Error::Engine(String::from_utf8_lossy(&message).into())),
        reply => Ok(reply),
    }
}

fn name(key: u32) -> [u8; NAME_LEN as usize] {
    std::array::from_fn(|digit| b'a' + (key >> (4 * digit) & 0xf) as u8)
}
