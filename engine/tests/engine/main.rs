//! The engine through its public interface, on a clock that the tests move.

mod coordination;
mod keyspace;
mod scripts;
mod sessions;
mod types;

use std::time::Duration;

use mortise_engine::{Engine, ManualClock, SessionId, Value};

struct Rig {
    engine: Engine,
    clock: ManualClock,
}

impl Rig {
    fn new() -> Self {
        let clock = ManualClock::new(1_800_000_000_000);
        Self { engine: Engine::builder().seed(1).clock(clock.clone()).build().unwrap(), clock }
    }

    fn value(&mut self, line: &str) -> Value {
        self.engine.execute(&line.split(' ').collect::<Vec<_>>())
    }

    fn run(&mut self, line: &str) -> String {
        self.value(line).to_string()
    }

    /// All that a session is sent in answer to a command.
    fn call(&mut self, session: SessionId, line: &str) -> String {
        let values = self.engine.call(session, &line.split(' ').collect::<Vec<_>>());
        values.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
    }

    /// What has arisen for sessions outside their turns, each with the session's number.
    fn news(&mut self) -> Vec<String> {
        let mut news = Vec::new();
        self.engine.reception().deliver(|delivery| {
            news.push(format!("{}: {}", delivery.session.number(), values(delivery.bytes)))
        });
        news
    }

    fn sessions<const N: usize>(&mut self) -> [SessionId; N] {
        [(); N].map(|()| self.engine.open_session())
    }

    fn info(&mut self, field: &str) -> String {
        let Value::Bulk(text) = self.value("INFO") else { panic!() };
        String::from_utf8(text)
            .unwrap()
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
            .unwrap()
            .into()
    }

    fn advance(&mut self, millis: u64) {
        self.clock.advance(Duration::from_millis(millis));
    }

    fn finish_upkeep(&mut self) {
        while self.engine.tick(&mut ()).is_zero() {}
    }

    fn effects(&mut self) -> String {
        values(&self.engine.take_effects()).replace(['"', ','], "")
    }
}

fn values(mut resp: &[u8]) -> String {
    std::iter::from_fn(|| Value::read(&mut resp).ok())
        .map(|value| value.to_string())
        .collect::<Vec<_>>()
        .join(" ")
}
