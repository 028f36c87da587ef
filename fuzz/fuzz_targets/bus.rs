//! Whatever comes over the bus, amid time and an operator's commands, a node can start again from its file. A message
//! for which it closes a link has no other effect.
#![no_main]

use std::net::Ipv4Addr;
use std::time::Duration;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use mortise_engine::disk::{Disk, SimulatedDisk};
use mortise_engine::{Bus, Host, LinkEvent, LinkId, ManualClock};
use mortise_fuzz::{START, open, run};

const DIRECTIVES: &[(&str, &str)] = &[
    ("dir", "/data"),
    ("save", ""),
    ("cluster-enabled", "yes"),
    ("cluster-node-timeout", "1000"),
    ("cluster-replica-validity-factor", "0"),
];

/// `@` stands for an id.
const SUBCOMMANDS: &str = "FAILOVER;FAILOVER FORCE;FAILOVER TAKEOVER;FORGET @;REPLICATE @;RESET;RESET HARD;BUMPEPOCH;FLUSHSLOTS;\
                      MEET 127.0.0.1 1;ADDSLOTS 0;DELSLOTS 0;SETSLOT 0 NODE @;SETSLOT 0 MIGRATING @;SETSLOT 0 IMPORTING @;\
                      REPLICAS @;SLOTS;SHARDS;LINKS";

/// It has no sockets.
#[derive(Default)]
struct Network {
    arrival: Option<(LinkId, Vec<u8>)>,
    dialled: Vec<LinkId>,
    closed: Vec<LinkId>,
    sends: usize,
}

impl Bus for Network {
    fn poll(&mut self, hear: &mut dyn FnMut(LinkId, LinkEvent<'_>)) -> bool {
        if let Some((link, bytes)) = self.arrival.take() {
            if let LinkId::Accepted(_) = link {
                hear(
                    link,
                    LinkEvent::Accepted {
                        peer: Ipv4Addr::LOCALHOST.into(),
                        local: Ipv4Addr::LOCALHOST.into(),
                    },
                );
            }
            bytes
                .chunks(1500)
                .for_each(|piece| hear(link, LinkEvent::Received(piece)));
        }
        false
    }

    fn connect(&mut self, link: LinkId, _: &str, _: u16) {
        self.dialled.push(link);
    }

    fn send(&mut self, _: LinkId, _: &[u8]) {
        self.sends += 1;
    }

    fn close(&mut self, link: LinkId) {
        self.dialled.retain(|&other| other != link);
        self.closed.push(link);
    }

    fn unsent(&self, _: LinkId) -> usize {
        0
    }
}

impl Host for Network {
    fn bus(&mut self) -> Option<&mut dyn Bus> {
        Some(self)
    }
}

/// The nodes `a` to `c` are primaries, `d` and `e` are replicas of `a`, and `f` and `0` are unknown nodes.
fn id(input: &mut Unstructured<'_>) -> Result<[u8; 40]> {
    input.choose(b"abcdef0").map(|&letter| [letter; 40])
}

fn file(own: char) -> String {
    let slots = ["0-5503", "5504-11007", "11008-16383", "", ""];
    let lines = ('a'..).zip(slots).zip(1..).map(|((name, slots), number)| {
        let (id, myself) = (
            name.to_string().repeat(40),
            if name == own { "myself," } else { "" },
        );
        let role = if slots.is_empty() {
            format!("slave {}", "a".repeat(40))
        } else {
            "master -".into()
        };
        format!("{id} 127.0.0.1:1@1 {myself}{role} 0 0 {number} connected {slots}\n")
    });
    lines
        .chain(["vars currentEpoch 3 lastVoteEpoch 0".into()])
        .collect()
}

fn slots(input: &mut Unstructured<'_>) -> Result<[u8; 2048]> {
    let (mut bitmap, borders) = ([0; 2048], [0, 1, 688, 1376, 2048]);
    let (one, other) = (*input.choose(&borders)?, *input.choose(&borders)?);
    bitmap[one.min(other)..one.max(other)].fill(255);
    Ok(bitmap)
}

/// Chance would hardly find a sound message. So this makes one, and then lets the input spoil it.
fn message(input: &mut Unstructured<'_>) -> Result<Vec<u8>> {
    let (mut bytes, kind) = (vec![0; 2256], input.int_in_range(0..=11)?);
    (bytes[9], bytes[11], bytes[13], bytes[2249]) = (1, 1, kind, 1);
    for offset in [23, 31, 39, 2253] {
        bytes[offset] = input.int_in_range(0..=7)?;
    }
    bytes[..4].copy_from_slice(b"RCmb");
    bytes[40..80].copy_from_slice(&id(input)?);
    bytes[80..2128].copy_from_slice(&slots(input)?);
    bytes[2128..2168].copy_from_slice(&if input.arbitrary()? {
        id(input)?
    } else {
        [0; 40]
    });
    match kind {
        0..=2 => {
            (bytes[15], bytes[2215]) = (input.int_in_range(0..=2)?, input.int_in_range(0..=2)?);
            for _ in 0..bytes[15] {
                bytes.extend(
                    [
                        &id(input)?[..],
                        &[0; 8],
                        b"::1",
                        &[0; 44],
                        &[1, 0, 1, 0, input.arbitrary()?],
                        &[0; 4],
                    ]
                    .concat(),
                );
            }
            for _ in 0..bytes[2215] {
                bytes.extend(
                    [
                        &[0, 0, 0, 56, 0, input.int_in_range(0..=4)?, 0, 0][..],
                        &id(input)?,
                        &9_u64.to_be_bytes(),
                    ]
                    .concat(),
                );
            }
        }
        3 => bytes.extend(id(input)?),
        4 | 10 => bytes.extend(b"\0\0\0\x01\0\0\0\x02abc"),
        7 => bytes.extend(
            [
                &input.int_in_range(0..=7_u64)?.to_be_bytes()[..],
                &id(input)?,
                &slots(input)?,
            ]
            .concat(),
        ),
        _ => {}
    }
    if input.ratio(1, 8)? {
        bytes.resize(input.int_in_range(8..=5000)?, input.arbitrary()?);
    }
    let len = bytes.len() as u32;
    bytes[4..8].copy_from_slice(&len.to_be_bytes());
    while input.ratio(1, 3)? && !input.is_empty() {
        // From either end, where the fields are.
        let offset = isize::from(input.arbitrary::<i16>()? % 400).rem_euclid(len as isize);
        bytes[offset as usize] = input.arbitrary()?;
    }
    Ok(bytes)
}

fn play(input: &mut Unstructured<'_>) -> Result<()> {
    let (disk, clock, mut network) = (
        SimulatedDisk::new(0),
        ManualClock::new(START),
        Network::default(),
    );
    let (path, own) = (
        "/data/nodes.conf".as_ref(),
        *input.choose(&['a', 'b', 'd'])?,
    );
    disk.create(path)
        .unwrap()
        .write_at(file(own).as_bytes(), 0)
        .unwrap();
    let mut engine = open(&disk, &clock, DIRECTIVES).unwrap();
    for number in 0..200 {
        engine.tick(&mut network);
        match input.int_in_range(0..=5)? {
            _ if input.is_empty() => break,
            0 => clock.advance(Duration::from_millis(10 * input.int_in_range(10..=200)?)),
            1 => {
                let subcommand = input.choose_iter(SUBCOMMANDS.split(';').collect::<Vec<_>>())?;
                let subcommand = subcommand.replace('@', &String::from_utf8_lossy(&id(input)?));
                _ = run(&mut engine, &format!("CLUSTER {subcommand}"));
            }
            2 | 3 if !network.dialled.is_empty() => {
                network.arrival = Some((*input.choose(&network.dialled)?, message(input)?))
            }
            _ => {
                let (link, bytes) = (LinkId::Accepted(number), message(input)?);
                let is_one_message = bytes[4..8] >= (bytes.len() as u32).to_be_bytes()[..];
                let mut look = |network: &mut Network| {
                    (network.sends, network.closed) = (0, Vec::new());
                    engine.tick(network);
                    let views =
                        ["CLUSTER NODES", "CLUSTER INFO"].map(|line| run(&mut engine, line));
                    (
                        views,
                        (*disk.read(path).unwrap()).as_ref().to_vec(),
                        network.sends,
                    )
                };
                let before = look(&mut network);
                network.arrival = Some((link, bytes));
                let after = look(&mut network);
                if is_one_message && network.closed.contains(&link) {
                    assert_eq!((after, &network.closed[..]), (before, &[link][..]));
                }
            }
        }
    }
    let own = run(&mut engine, "CLUSTER MYID");
    drop(engine);
    assert_eq!(
        run(
            &mut open(&disk, &clock, DIRECTIVES).unwrap(),
            "CLUSTER MYID"
        ),
        own
    );
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = play(&mut Unstructured::new(bytes));
});
