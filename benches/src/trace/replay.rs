//! Plays an application that keeps its cache in a real engine.

use std::time::Duration;

use mortise_engine::{Config, Engine, ManualClock, Value};

use super::Error;
use super::events::{Event, NAME_LEN, Operation};

/// Any fixed date makes replays repeatable.
const START_UNIX_MILLIS: u64 = 1_800_000_000_000;

/// How often a server would give the engine time for upkeep.
const TICK_MILLIS: u64 = 100;

pub(super) fn misses<'a>(
    events: impl Iterator<Item = &'a Event>,
    config: &Config,
    maxmemory: u64,
    seed: u64,
) -> Result<u64, Error> {
    let mut config = config.clone();
    config
        .set("maxmemory", &maxmemory.to_string())
        .map_err(|error| Error::Engine(error.to_string()))?;
    let (mut client, mut misses) = (Client::new(config, seed)?, 0);
    for event in events {
        client.wait_until(event.millis);
        match event.operation {
            Operation::Read => misses += u64::from(!client.read(event)?),
            Operation::Write => client.write(event)?,
            Operation::Delete => client.delete(event.key)?,
        }
    }
    Ok(misses)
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
        let engine = engine.map_err(|error| Error::Engine(error.to_string()))?;
        Ok(Self {
            engine,
            clock,
            millis: 0,
            next_tick: TICK_MILLIS,
            filler: Vec::new(),
        })
    }

    pub(super) fn write(&mut self, event: &Event) -> Result<(), Error> {
        match self.set(event, &[])? {
            Some(_) => Ok(()),
            // An application must not leave the old value to be read.
            None => self.delete(event.key),
        }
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

    /// Says whether the key was there, and stores it if not. One command does both, so a miss is one use.
    fn read(&mut self, event: &Event) -> Result<bool, Error> {
        let reply = match self.set(event, &[b"NX", b"GET"])? {
            Some(reply) => reply,
            None => checked(self.engine.execute(&[&b"GET"[..], &name(event.key)]))?,
        };
        Ok(reply != Value::Null)
    }

    /// Returns `None` if memory is full and the policy may evict nothing.
    fn set(&mut self, event: &Event, flags: &[&[u8]]) -> Result<Option<Value>, Error> {
        let len = event.value_len as usize;
        self.filler.resize(len.max(self.filler.len()), b'v');
        let (name, ttl) = (
            name(event.key),
            event.ttl_seconds.map(|ttl| ttl.to_string()),
        );
        let mut words = Vec::with_capacity(7);
        words.extend([&b"SET"[..], &name, &self.filler[..len]]);
        words.extend(flags);
        words.extend(ttl.iter().flat_map(|ttl| [b"EX", ttl.as_bytes()]));
        match self.engine.execute(&words) {
            Value::Error(message) if message.starts_with(b"OOM") => Ok(None),
            reply => checked(reply).map(Some),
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
