//! Many machines on a network that loses messages, delays them and splits. A seed replays any run.
//!
//! Whatever a test does with it, it checks that no two nodes ever claim a slot with one epoch, and that no node votes
//! twice in an epoch, or before the vote is in its file.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use mortise_encodings::Rng;
use mortise_store::{SLOTS, Slot, SlotSet, UnixMillis};

use super::{Action, Machine, PERIOD};
use crate::cluster::message::{self, Body};
use crate::cluster::{Health, LinkId, Location, NodeId};
use crate::config::cluster::Settings;

const STEP: i64 = 10;

#[derive(Default)]
pub(super) struct Process {
    /// There is none while it is down.
    pub(super) machine: Option<Machine>,
    pub(super) file: String,
    pub(super) has_full_disk: bool,
    /// It reaches only the nodes on the same one.
    pub(super) side: usize,
    /// The messages and the bytes that it has sent.
    pub(super) sent: (usize, usize),
}

/// A process's index, and one of its links.
type End = (usize, LinkId);

/// A message, or the end of a link.
type Parcel = Option<Arc<[u8]>>;

pub(super) struct Simulation {
    pub(super) processes: Vec<Process>,
    pub(super) rng: Rng,
    pub(super) now: UnixMillis,
    /// How many messages of a hundred are lost, and the most milliseconds that one takes.
    pub(super) loss: usize,
    pub(super) delay: usize,
    settings: Settings,
    /// Each end's other end, and when its last message arrives there.
    wires: BTreeMap<End, (End, UnixMillis)>,
    /// What is on its way, by its arrival and its number.
    in_flight: BTreeMap<(UnixMillis, u64), (End, Parcel)>,
    numbers: u64,
    claims: BTreeMap<u64, BTreeMap<NodeId, SlotSet>>,
    votes: BTreeSet<(usize, u64)>,
}

fn location_of(index: usize) -> Location {
    Location {
        ip: Ipv4Addr::LOCALHOST.to_string(),
        port: 1000 + index as u16,
        other_port: 0,
        bus_port: index as u16,
    }
}

impl Simulation {
    /// Forms a cluster as `redis-cli --cluster create` does. The first `shards` processes are the primaries.
    pub(super) fn new(seed: u64, shards: usize, len: usize, timeout: i64) -> Self {
        let (wires, in_flight, claims, votes) = Default::default();
        let mut simulation = Self {
            processes: (0..len).map(|_| Process::default()).collect(),
            rng: Rng::new(seed),
            now: UnixMillis(1_700_000_000_000),
            loss: 0,
            delay: 1,
            settings: Settings {
                timeout,
                ..Settings::default()
            },
            wires,
            in_flight,
            numbers: 0,
            claims,
            votes,
        };
        for index in 0..len {
            simulation.start(index);
            let slots: SlotSet = Slot::all()
                .filter(|slot| usize::from(slot.number()) * shards / SLOTS == index)
                .collect();
            simulation.tell(index, |machine| {
                machine.set_own_epoch(index as u64 + 1);
                machine.assign(&slots, Some(machine.me));
                assert!(index == 0 || machine.meet(location_of(0)));
            });
        }
        simulation.await_agreement();
        for index in shards..len {
            let primary = simulation.machine(index % shards).me;
            simulation.tell(index, |machine| machine.replicate(primary));
        }
        simulation.await_agreement();
        simulation
    }

    pub(super) fn machine(&self, index: usize) -> &Machine {
        self.processes[index].machine.as_ref().unwrap()
    }

    pub(super) fn machines(&self) -> impl Iterator<Item = (usize, &Machine)> {
        self.processes
            .iter()
            .enumerate()
            .filter_map(|(index, process)| Some((index, process.machine.as_ref()?)))
    }

    /// Starts a process from its file, unless it runs.
    pub(super) fn start(&mut self, index: usize) {
        let (process, rng) = (&mut self.processes[index], Rng::new(self.rng.bits()));
        if process.machine.is_none() {
            let machine = process
                .machine
                .insert(Machine::load(process.file.as_bytes(), false, rng, self.now).unwrap());
            machine.configure(&self.settings, location_of(index));
        }
    }

    pub(super) fn kill(&mut self, index: usize) {
        let links = self.processes[index]
            .machine
            .take()
            .into_iter()
            .flat_map(|machine| machine.links.into_keys());
        links.for_each(|link| self.post((index, link), None));
        self.in_flight
            .retain(|_, ((receiver, _), _)| *receiver != index);
    }

    /// Ends all faults.
    pub(super) fn heal(&mut self) {
        (self.loss, self.delay) = (0, 1);
        for index in 0..self.processes.len() {
            (
                self.processes[index].side,
                self.processes[index].has_full_disk,
            ) = (0, false);
            self.start(index);
        }
    }

    fn reaches(&self, one: usize, other: usize) -> bool {
        self.processes[one].side == self.processes[other].side
    }

    /// Sends bytes, or closes. A link keeps the order of what it does not lose.
    fn post(&mut self, from: End, bytes: Parcel) {
        let Some((to, last)) = self.wires.remove(&from) else {
            return;
        };
        let arrival = last.max(UnixMillis(
            self.now.0 + 1 + self.rng.below(self.delay) as i64,
        ));
        self.wires
            .extend(bytes.is_some().then_some((from, (to, arrival))));
        let is_lost = !self.reaches(from.0, to.0) || self.rng.below(100) < self.loss;
        // Whoever writes to a link that the other end has closed learns of that.
        let is_reset = bytes.is_some() && !self.wires.contains_key(&to);
        if !is_lost {
            self.numbers += 1;
            self.in_flight.insert(
                (arrival, self.numbers),
                if is_reset { (from, None) } else { (to, bytes) },
            );
        }
    }

    fn connect(&mut self, from: End, index: usize) {
        self.numbers += 1;
        let (to, ip, reaches) = (
            (index, LinkId::Accepted(self.numbers)),
            Ipv4Addr::LOCALHOST.into(),
            self.reaches(from.0, index),
        );
        match &mut self.processes[index].machine {
            _ if !reaches => {}
            Some(machine) => {
                machine.accepted(to.1, ip, ip);
                self.wires
                    .extend([(from, (to, self.now)), (to, (from, self.now))]);
            }
            None => {
                _ = self
                    .in_flight
                    .insert((self.now, self.numbers), (from, None))
            }
        }
    }

    /// Lets `work` act on a machine that runs, and carries out its actions.
    pub(super) fn tell(&mut self, index: usize, work: impl FnOnce(&mut Machine)) {
        let Process {
            machine: Some(machine),
            file,
            has_full_disk,
            ..
        } = &mut self.processes[index]
        else {
            return;
        };
        machine.facts.now = self.now;
        work(machine);
        let mut has_saved = false;
        let actions = machine.release(|text| {
            has_saved = !*has_full_disk;
            has_saved.then(|| *file = text.into()).is_some()
        });
        if has_saved {
            let (myself, claims) = (
                machine.myself(),
                self.claims.entry(machine.myself().epoch).or_default(),
            );
            let rival = claims
                .iter()
                .find(|(id, slots)| **id != machine.me && slots.meets(&myself.slots));
            assert!(
                rival.is_none(),
                "a slot has two owners at epoch {}",
                myself.epoch
            );
            let own = claims.entry(machine.me).or_default();
            *own = own.with(&myself.slots);
        }
        for action in actions {
            match action {
                Action::Connect(link, _, port) => self.connect((index, link), port.into()),
                Action::Close(link) => self.post((index, link), None),
                Action::Send(link, bytes) => {
                    self.inspect(index, &bytes);
                    self.post((index, link), Some(bytes));
                }
                Action::Deliver { .. } => {}
            }
        }
    }

    fn inspect(&mut self, index: usize, bytes: &[u8]) {
        let Process { sent, file, .. } = &mut self.processes[index];
        *sent = (sent.0 + 1, sent.1 + bytes.len());
        if bytes[12..14] == Body::Vote.kind().to_be_bytes() {
            let epoch = message::decode(bytes).unwrap().0.current_epoch;
            assert!(
                file.ends_with(&format!("lastVoteEpoch {epoch}\n")),
                "a vote is sent before it is saved"
            );
            assert!(
                self.votes.insert((index, epoch)),
                "a node votes twice in epoch {epoch}"
            );
        }
    }

    fn step(&mut self) {
        self.now.0 += STEP;
        while let Some(entry) = self
            .in_flight
            .first_entry()
            .filter(|entry| entry.key().0 <= self.now)
        {
            match entry.remove() {
                ((index, link), Some(bytes)) => {
                    self.tell(index, |machine| machine.receive(link, &bytes))
                }
                (end @ (index, link), None) => {
                    self.wires.remove(&end);
                    self.tell(index, |machine| machine.closed(link));
                }
            }
        }
        let (turn, rounds) = (
            (self.now.0 % PERIOD / STEP) as usize,
            (PERIOD / STEP) as usize,
        );
        for index in (turn..self.processes.len()).step_by(rounds) {
            let primary = self.processes[index]
                .machine
                .as_ref()
                .and_then(|machine| machine.myself().primary);
            let is_fed = self
                .machines()
                .any(|(other, own)| Some(own.me) == primary && self.reaches(index, other));
            self.tell(index, |machine| {
                machine.facts.last_synced = is_fed
                    .then_some(machine.facts.now)
                    .or(machine.facts.last_synced);
                machine.tick();
            });
        }
    }

    pub(super) fn run(&mut self, millis: i64) {
        (0..millis / STEP).for_each(|_| self.step());
    }

    /// Runs until something holds, which it must within ten timeouts and a bit. Returns the milliseconds that it took.
    pub(super) fn run_until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> i64 {
        let start = self.now;
        while !holds(self) {
            let views = || {
                self.machines()
                    .map(|(_, machine)| machine.to_file())
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            assert!(
                self.now.0 - start.0 < 10 * self.settings.timeout + 10_000,
                "never {what}:\n{}",
                views()
            );
            self.run(PERIOD);
        }
        self.now.0 - start.0
    }

    /// Waits until all nodes are up, find each other well, and know of each other what each says of itself.
    pub(super) fn await_agreement(&mut self) -> i64 {
        self.run_until("in agreement", |simulation| {
            let knows = |machine: &Machine, other: &Machine| {
                machine.nodes.get(&other.me).is_some_and(|node| {
                    let own = other.myself();
                    (node.health, node.primary, node.shard)
                        == (Health::Well, own.primary, own.shard)
                        && node.slots == own.slots
                        && (!node.votes() || node.epoch == own.epoch)
                        && !node.is_unheard
                })
            };
            simulation.machines().all(|(_, machine)| {
                machine.is_up()
                    && machine.nodes[&machine.shard_primary()].primary.is_none()
                    && simulation
                        .machines()
                        .all(|(_, other)| knows(machine, other))
            })
        })
    }
}
