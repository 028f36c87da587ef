use std::net::Ipv4Addr;

use mortise_encodings::Rng;
use mortise_store::{Slot, UnixMillis};

use super::simulation::Simulation;
use super::{Action, Machine, Urgency};
use crate::cluster::message::{self, Beat, Body, Flags};
use crate::cluster::{LinkId, NodeId};

const TIMEOUT: i64 = 2000;

fn primaries(simulation: &Simulation) -> Vec<usize> {
    simulation
        .machines()
        .filter(|(_, machine)| machine.myself().votes())
        .map(|(index, _)| index)
        .collect()
}

/// One fault, or the end of one, by chance.
fn disturb(simulation: &mut Simulation) {
    let index = simulation.rng.below(simulation.processes.len());
    match simulation.rng.below(10) {
        0 => simulation.kill(index),
        1 => primaries(simulation)
            .get(index % 2)
            .into_iter()
            .for_each(|&primary| simulation.kill(primary)),
        2 => (0..simulation.processes.len()).for_each(|index| simulation.start(index)),
        3 => {
            simulation.kill(index);
            simulation.start(index);
        }
        4 => simulation
            .processes
            .iter_mut()
            .for_each(|process| process.side = simulation.rng.below(3) / 2),
        5 => {
            (simulation.loss, simulation.delay) =
                (simulation.rng.below(30), 1 + simulation.rng.below(1500))
        }
        6 => simulation.processes[index].has_full_disk ^= true,
        7 | 8 => {
            let urgency = [Urgency::Orderly, Urgency::Force][simulation.rng.below(2)];
            for index in (index..simulation.processes.len()).take(3) {
                simulation.tell(index, |machine| {
                    _ = machine.myself().primary.map(|_| machine.fail_over(urgency))
                });
            }
        }
        _ => simulation.heal(),
    }
}

/// Cuts off the first `len` primaries, which must stop serving and be replaced. Returns the milliseconds until each.
fn cut_off_a_minority(simulation: &mut Simulation, len: usize) -> (i64, i64) {
    let has_heir = |index: &usize| {
        simulation
            .machine(*index)
            .replicas_of(simulation.machine(*index).me)
            .count()
            > 0
    };
    let minority: Vec<_> = primaries(simulation)
        .into_iter()
        .filter(has_heir)
        .take(len)
        .collect();
    assert_eq!(minority.len(), len);
    minority
        .iter()
        .for_each(|&index| simulation.processes[index].side = 1);
    let is_stopped = |simulation: &Simulation| {
        minority
            .iter()
            .all(|&index| !simulation.machine(index).is_up())
    };
    let until_stopped = simulation.run_until("stopped", is_stopped);
    let cut: Vec<_> = minority
        .iter()
        .map(|&index| simulation.machine(index).me)
        .collect();
    let until_replaced = simulation.run_until("replaced", |simulation| {
        assert!(is_stopped(simulation));
        let mut majority = simulation
            .machines()
            .filter(|(index, _)| !minority.contains(index));
        majority
            .all(|(_, machine)| machine.is_up() && cut.iter().all(|id| !machine.nodes[id].votes()))
    });
    simulation.heal();
    simulation.run_until("demoted", |simulation| {
        let mut former = minority.iter().map(|&index| simulation.machine(index));
        assert!(
            former
                .clone()
                .all(|machine| !machine.is_up() || !machine.myself().votes()),
            "a former primary serves"
        );
        former.all(|machine| machine.myself().primary.is_some())
    });
    simulation.await_agreement();
    (until_stopped, until_stopped + until_replaced)
}

fn weather(simulation: &mut Simulation, faults: usize, longest: usize) {
    for _ in 0..faults {
        disturb(simulation);
        let millis = simulation.rng.below(longest) as i64;
        simulation.run(millis);
    }
    simulation.heal();
}

fn endure(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        println!("seed {seed}");
        let shards = 3 + seed as usize % 3;
        let mut simulation =
            Simulation::new(seed, shards, shards * (2 + seed as usize % 2), TIMEOUT);
        let (until_stopped, _) = cut_off_a_minority(&mut simulation, (shards - 1) / 2);
        assert!(until_stopped <= TIMEOUT * 3 / 2 + 300, "{until_stopped}");
        weather(&mut simulation, 20, 2 * TIMEOUT as usize);
        simulation.await_agreement();
        assert_eq!(primaries(&simulation).len(), shards);
    }
}

#[test]
fn a_cluster_endures_faults_and_agrees_again() {
    endure(0..6);
}

#[test]
#[ignore = "takes long"]
fn so_do_many_more() {
    endure(6..std::env::var("MORTISE_SEEDS").map_or(30, |count| count.parse().unwrap()));
}

/// It prints the figures of the paper on the cluster.
#[test]
#[ignore = "takes long"]
fn so_does_one_of_a_hundred_nodes() {
    let (timeout, seconds) = (15_000, 30);
    let mut simulation = Simulation::new(1, 50, 100, timeout);
    simulation.run(timeout);
    simulation
        .processes
        .iter_mut()
        .for_each(|process| process.sent = (0, 0));
    simulation.run(1000 * seconds as i64);
    let sent = simulation.processes.iter().map(|process| process.sent);
    let (messages, bytes) = sent.fold((0, 0), |sum, sent| (sum.0 + sent.0, sum.1 + sent.1));
    println!(
        "at rest a node sends {:.1} messages and {} bytes a second",
        messages as f64 / 100.0 / seconds as f64,
        bytes / 100 / seconds
    );
    let (until_stopped, until_replaced) = cut_off_a_minority(&mut simulation, 5);
    println!(
        "five primaries that are cut off stop in {until_stopped} ms, and are replaced in {until_replaced} ms"
    );
    assert!(until_stopped <= timeout * 3 / 2 + 1000);
    weather(&mut simulation, 10, timeout as usize / 2);
    println!(
        "after faults all agree in {} ms",
        simulation.await_agreement()
    );
    assert_eq!(primaries(&simulation).len(), 50);
}

#[test]
fn no_replica_is_elected_by_voters_that_cannot_save() {
    let mut simulation = Simulation::new(1, 3, 6, TIMEOUT);
    simulation.processes[1].has_full_disk = true;
    simulation.kill(0);
    simulation.run(10 * TIMEOUT);
    assert_eq!(primaries(&simulation), [1, 2]);
    simulation.processes[1].has_full_disk = false;
    simulation.run_until("elected", |simulation| primaries(simulation) == [1, 2, 3]);
}

#[test]
fn an_orderly_failover_waits_for_the_last_write() {
    let mut simulation = Simulation::new(1, 3, 6, TIMEOUT);
    simulation.tell(0, |machine| machine.facts.offset = 100);
    simulation.tell(3, |machine| machine.fail_over(Urgency::Orderly));
    simulation.run(2000);
    assert!(simulation.machine(0).holds_writes() && primaries(&simulation) == [0, 1, 2]);
    simulation.tell(3, |machine| machine.facts.offset = 100);
    simulation.run(300);
    assert!(!simulation.machine(0).holds_writes() && primaries(&simulation) == [1, 2, 3]);
}

#[test]
fn a_spare_replica_goes_to_a_primary_that_has_none() {
    let mut simulation = Simulation::new(1, 3, 7, TIMEOUT);
    let orphan = simulation.machine(1).me;
    simulation.kill(4);
    let moved = |simulation: &Simulation| {
        [3, 6].map(|index| simulation.machine(index).myself().primary == Some(orphan))
    };
    simulation.run_until("moved", |simulation| moved(simulation).contains(&true));
    simulation.run(10 * TIMEOUT);
    assert!(moved(&simulation).contains(&false));
}

#[test]
fn one_node_has_all_forget_another() {
    let mut simulation = Simulation::new(1, 3, 6, TIMEOUT);
    let gone = simulation.machine(5).me;
    simulation.tell(0, |machine| machine.forget(gone));
    simulation.run(5 * TIMEOUT);
    assert!((0..5).all(|index| !simulation.machine(index).nodes.contains_key(&gone)));
}

#[test]
fn a_slot_that_is_handed_over_is_lost_to_its_former_owner() {
    let (mut simulation, slot) = (Simulation::new(1, 3, 6, TIMEOUT), Slot::of(b"b"));
    let (former, heir) = (simulation.machine(0).me, simulation.machine(1).me);
    simulation.tell(1, |machine| machine.open_slot(slot, Some(former)));
    simulation.tell(1, |machine| machine.hand_slot(slot, heir));
    simulation.await_agreement();
    assert_eq!(simulation.machine(5).owner(slot), Some(heir));
    assert_eq!(
        simulation.machine(0).lost.iter().collect::<Vec<_>>(),
        [slot]
    );
}

/// What a node does with bytes on a new link: whether it answers, and whether it closes the link.
fn answer(machine: &mut Machine, bytes: &[u8]) -> (bool, bool) {
    let (link, ip, links) = (
        LinkId::Accepted(u64::MAX),
        Ipv4Addr::LOCALHOST.into(),
        machine.links.len(),
    );
    machine.accepted(link, ip, ip);
    bytes
        .chunks(1000)
        .for_each(|piece| machine.receive(link, piece));
    let actions = machine.release(|_| panic!("the file has changed"));
    machine.closed(link);
    assert_eq!(machine.links.len(), links);
    let has = |is_it: fn(&Action) -> bool| actions.iter().any(is_it);
    (
        has(|action| matches!(action, Action::Send(..))),
        has(|action| matches!(action, Action::Close(_))),
    )
}

#[test]
fn an_unknown_extension_is_skipped_and_a_malformed_message_closes_only_its_link() {
    let mut simulation = Simulation::new(1, 3, 3, TIMEOUT);
    simulation.run(TIMEOUT);
    let [sender, receiver] =
        [0, 1].map(|index| simulation.processes[index].machine.take().unwrap());
    let (mut sender, mut receiver) = (sender, receiver);
    let gossip = sender.gossip(None);
    let ping = message::encode(&sender.header(), &Body::Heartbeat(Beat::Ping, gossip));
    let with_extension = |extension: &[u8]| {
        let mut bytes = [&ping, extension].concat();
        let len = bytes.len() as u32;
        bytes[4..8].copy_from_slice(&len.to_be_bytes());
        bytes[2215] += 1;
        bytes
    };
    assert_eq!(
        answer(
            &mut receiver,
            &with_extension(b"\0\0\0\x10\x7f\0\0\0whatever")
        ),
        (true, false)
    );
    assert_eq!(
        answer(
            &mut receiver,
            &with_extension(b"\0\0\0\x0f\x7f\0\0\0whateve")
        ),
        (false, true)
    );
    // The signature, the length, the version, the count of rumours, and the sender's id. The epoch must not be taken.
    for index in [0, 4, 9, 14, 40] {
        let mut bytes = ping.clone();
        (bytes[index], bytes[16]) = (b'\n', 1);
        assert_eq!(answer(&mut receiver, &bytes), (false, true), "{index}");
    }
}

#[test]
fn a_replica_of_any_id_can_be_saved_before_its_primary_is_known() {
    let mut simulation = Simulation::new(1, 3, 6, TIMEOUT);
    let mut sender = simulation.processes[0].machine.take().unwrap();
    let mut gossip = sender.gossip(None);
    (gossip.rumours[0].id, gossip.rumours[0].flags) = (NodeId([b'0'; 40]), Flags::REPLICA);
    let bytes = message::encode(&sender.header(), &Body::Heartbeat(Beat::Ping, gossip));
    simulation.tell(1, |machine| {
        machine.accepted(
            LinkId::Accepted(0),
            Ipv4Addr::LOCALHOST.into(),
            Ipv4Addr::LOCALHOST.into(),
        );
        machine.receive(LinkId::Accepted(0), &bytes);
    });
    assert!(
        reload(&simulation.processes[1].file)
            .unwrap()
            .starts_with(&"0".repeat(40))
    );
}

const FILE: &str = "\
aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 127.0.0.1:7000@17000,one.example,tls-port=8000,nodename=one,\
shard-id=1111111111111111111111111111111111111111 myself,master - 0 0 4 connected 0-99 120 \
[7->-bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb] [200-<-bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb]
bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb ::1:7001@17001,,tls-port=0,\
shard-id=2222222222222222222222222222222222222222 master - 0 0 2 disconnected 200-16383
cccccccccccccccccccccccccccccccccccccccc 127.0.0.1:7002@17002,,tls-port=0,\
shard-id=1111111111111111111111111111111111111111 slave,nofailover aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 0 0 4 disconnected
vars currentEpoch 5 lastVoteEpoch 3
";

fn reload(text: &str) -> Result<String, String> {
    let machine = Machine::load(text.as_bytes(), false, Rng::new(1), UnixMillis(0));
    machine
        .map(|machine| machine.to_file())
        .map_err(|damage| damage.to_string())
}

#[test]
fn a_file_is_written_as_it_was_read_however_it_was_saved() {
    for text in [
        FILE.into(),
        format!("\u{feff}\r\n{}", FILE.replace('\n', " \r\n\r\n")),
        FILE.trim_end().into(),
    ] {
        assert_eq!(reload(&text).as_deref(), Ok(FILE));
    }
}

#[test]
fn a_damaged_file_is_refused_with_the_cause() {
    for (sound, damaged, cause) in [
        (
            "200-16383",
            "200-16384",
            "line 2: a slot is not from 0 to 16383",
        ),
        (
            "200-16383",
            "99-16383",
            "line 2: an earlier line has some of its slots",
        ),
        ("myself,", "", "no line is marked myself"),
        ("7002@", "7002#", "line 3: the address is not"),
        ("vars currentEpoch 5 lastVoteEpoch 3", "", "cut short"),
    ] {
        let outcome = reload(&FILE.replace(sound, damaged));
        assert!(
            outcome.as_ref().is_err_and(|text| text.contains(cause)),
            "{outcome:?}"
        );
    }
}
