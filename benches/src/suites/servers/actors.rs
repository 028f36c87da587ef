//! The clients of a workload: how they pick keys, and how they spell keys and values.

use std::io;

use smallvec::SmallVec;

use crate::load::Driver;
use crate::load::script::Script;
use crate::zipf::Zipf;

pub(super) const CONNECTIONS: usize = 50;

pub(super) type Text = SmallVec<[u8; 128]>;

/// What the connections to all servers share.
pub(super) struct World {
    /// What every key starts with.
    pub(super) prefix: String,
    pub(super) records: u32,
    /// Ranks that were drawn ahead, since a draw costs the client more than a command does.
    ranks: Vec<u32>,
    /// The record that has each rank.
    by_rank: Vec<u32>,
}

/// What clients send.
pub(super) trait Traffic {
    /// What the server needs. `{limit}` is room for about half of the records, and `{free-port}` a port that is free.
    fn flags(&self) -> &str;

    /// Stores the records, before anything is timed.
    fn prepare(&self, world: &World, driver: &mut Driver) -> io::Result<()>;

    /// Writes one operation.
    fn operate(&self, actor: &mut Actor, world: &World, script: &mut Script);
}

impl Traffic for Workload {
    fn flags(&self) -> &str {
        self.flags
    }

    fn prepare(&self, world: &World, driver: &mut Driver) -> io::Result<()> {
        self.load.map_or(Ok(()), |load| {
            driver.fill(0..world.records, |id, script| load(world, id, script))
        })
    }

    fn operate(&self, actor: &mut Actor, world: &World, script: &mut Script) {
        (self.operate)(actor, world, script);
    }
}

/// Traffic that is written in Rust.
pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) flags: &'static str,
    /// Stores one record.
    pub(super) load: Option<fn(&World, u32, &mut Script)>,
    pub(super) operate: fn(&mut Actor, &World, &mut Script),
}

/// One connection's state.
pub(super) struct Actor {
    pub(super) index: u32,
    /// How many records or messages it has added.
    pub(super) added: u32,
    pub(super) rng: fastrand::Rng,
    cursor: usize,
}

/// `start`, and then a number in so many digits.
pub(super) fn numbered(start: &[u8], mut number: u32, digits: usize) -> Text {
    let mut text = Text::from_slice(start);
    text.resize(start.len() + digits, b'0');
    for digit in text[start.len()..].iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    text
}

/// A value says whose it is in its first bytes.
pub(super) fn stamp(id: u32) -> Text {
    numbered(b"v", id, 11)
}

pub(super) fn value(id: u32, len: usize) -> Text {
    let mut text = Text::new();
    append_value(id, len, &mut text);
    text
}

pub(super) fn append_value(id: u32, len: usize, text: &mut Text) {
    const FILLER: &[u8] = b"Xq7mRa2KzpW9cLe4TnB8yhD3uGs6VfJ1oZk5NwE0biYt";
    let start = text.len();
    text.extend_from_slice(&stamp(id));
    while text.len() < start + len {
        text.extend_from_slice(&FILLER[(id as usize + text.len() - start) % 32..]);
    }
    text.truncate(start + len);
}

impl World {
    /// Its actors may pick only at random.
    pub(super) fn uniform(records: u32, prefix: String) -> Self {
        Self {
            prefix,
            records,
            ranks: Vec::new(),
            by_rank: Vec::new(),
        }
    }

    pub(super) fn skewed(records: u32, skew: f64, prefix: String, seed: u64) -> Self {
        let (zipf, mut rng) = (Zipf::new(records, skew), fastrand::Rng::with_seed(seed));
        let ranks = (0..(20 * records as usize).min(20_000_000))
            .map(|_| zipf.rank(rng.f64()) as u32)
            .collect();
        let mut by_rank: Vec<_> = (0..records).collect();
        rng.shuffle(&mut by_rank);
        Self {
            prefix,
            records,
            ranks,
            by_rank,
        }
    }

    /// Without the prefix it has 16 bytes.
    pub(super) fn key(&self, kind: &str, id: u32) -> Text {
        let mut start = Text::from_slice(self.prefix.as_bytes());
        start.extend_from_slice(kind.as_bytes());
        numbered(&start, id, 16 - kind.len())
    }

    pub(super) fn actors(&self, seed: u64) -> Vec<Actor> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let actor = |index: usize| Actor {
            index: index as u32,
            added: 0,
            rng: rng.fork(),
            cursor: index * self.ranks.len() / CONNECTIONS,
        };
        (0..CONNECTIONS).map(actor).collect()
    }
}

impl Actor {
    pub(super) fn any(&mut self, world: &World) -> u32 {
        self.rng.u32(..world.records)
    }

    fn rank(&mut self, world: &World) -> u32 {
        self.cursor = (self.cursor + 1) % world.ranks.len();
        world.ranks[self.cursor]
    }

    /// A record by Zipf's law. The popular ones are scattered.
    pub(super) fn popular(&mut self, world: &World) -> u32 {
        world.by_rank[self.rank(world) as usize]
    }

    /// The same, with the newest most popular. Of added records it sees its own, which are sure to be there.
    pub(super) fn recent(&mut self, world: &World) -> u32 {
        match self.rank(world) {
            rank if rank < self.added => self.added_id(world, self.added - 1 - rank),
            rank => world.records - 1 - (rank - self.added),
        }
    }

    /// The id of a record that no connection has added yet.
    pub(super) fn fresh(&mut self, world: &World) -> u32 {
        self.added += 1;
        self.added_id(world, self.added - 1)
    }

    fn added_id(&self, world: &World, count: u32) -> u32 {
        world.records + count * CONNECTIONS as u32 + self.index
    }
}
