//! Runs a log's commands on an engine whose clock follows the log's.

use std::path::Path;
use std::time::Duration;

use mortise_engine::{Config, Engine, ManualClock, Value};

use super::Entry;
use crate::trace::error::Error;

/// Commands between two rounds of upkeep.
const TICK_PERIOD: u32 = 1024;

pub(crate) struct Player {
    pub(crate) engine: Engine,
    clock: ManualClock,
    unix_millis: u64,
    database: u32,
    count: u32,
}

impl Player {
    /// Starts at the time of `first`. An AOF has none: its clock stays in 1970, and keys go when it says so.
    pub(crate) fn new(
        config: &Config,
        snapshot: Option<&Path>,
        first: &Entry<'_>,
    ) -> Result<Self, Error> {
        let unix_millis = first.unix_millis.unwrap_or(1);
        let clock = ManualClock::new(unix_millis);
        let builder = Engine::builder().config(config.clone()).seed(1);
        let mut engine = builder
            .clock(clock.clone())
            .build()
            .map_err(Error::engine)?;
        if let Some(path) = snapshot {
            engine
                .import(path)
                .map_err(|error| Error::Refused(error.to_string()))?;
        }
        Ok(Self {
            engine,
            clock,
            unix_millis,
            database: 0,
            count: 0,
        })
    }

    /// Goes to the time and the database of an entry.
    pub(crate) fn prepare(&mut self, entry: &Entry<'_>) -> Result<(), Error> {
        let step = entry
            .unix_millis
            .unwrap_or(0)
            .saturating_sub(self.unix_millis);
        self.clock.advance(Duration::from_millis(step));
        self.unix_millis += step;
        self.count = (self.count + 1) % TICK_PERIOD;
        if self.count == 0 {
            self.engine.tick(&mut ());
        }
        if entry.database != self.database {
            let index = entry.database.to_string();
            if let Value::Error(_) = self.engine.execute(&["SELECT", &index]) {
                return Err(Error::Refused(format!(
                    "the log uses database {index}: raise the limit with --set databases=N"
                )));
            }
            self.database = entry.database;
        }
        Ok(())
    }
}
