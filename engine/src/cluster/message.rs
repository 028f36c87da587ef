//! The messages of the bus, as Redis 8.8 sends them. Numbers are big-endian, and texts are padded with zeros.
//!
//! ```text
//! header     "RCmb" | length 4 | version 2 | port 2 | kind 2 | rumours 2 | current epoch 8 | config epoch 8 | offset 8 |
//! (2256)     sender 40 | slots 2048 | primary 40 | ip 46 | extensions 2 | unused 30 | other port 2 | bus port 2 |
//!            flags 2 | is down 1 | marks 1 | unused 2
//! heartbeat  rumours, then extensions
//! rumour     id 40 | ping 4 | pong 4 | ip 46 | port 2 | bus port 2 | flags 2 | other port 2 | unused 2
//! extension  length 4, a multiple of 8 | type 2 | unused 2 | data
//! fail       id 40
//! publish    channel's length 4 | message's length 4 | channel | message
//! update     config epoch 8 | id 40 | slots 2048
//! ```

use mortise_store::SlotSet;

use super::NodeId;
use super::node::Location;
use crate::config::cluster::Name;
use crate::protocol::until_nul;

const SIGNATURE: &[u8; 4] = b"RCmb";
const VERSION: u16 = 1;
const HEADER_LEN: usize = 2256;
const IP_LEN: usize = 46;

const HOSTNAME: u16 = 0;
const NICKNAME: u16 = 1;
const FORGOTTEN: u16 = 2;
const SHARD: u16 = 3;

/// The kinds of message, by their numbers, as `CLUSTER INFO` names them.
pub(crate) const KINDS: [&str; 11] = [
    "ping",
    "pong",
    "meet",
    "fail",
    "publish",
    "auth-req",
    "auth-ack",
    "update",
    "mfstart",
    "module",
    "publishshard",
];

/// What is wrong with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Malformed(pub(super) &'static str);

bitflags::bitflags! {
    /// What is said of a node.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Flags: u16 {
        const PRIMARY = 1;
        const REPLICA = 1 << 1;
        const SUSPECTED = 1 << 2;
        const FAILED = 1 << 3;
        const MYSELF = 1 << 4;
        const HANDSHAKE = 1 << 5;
        const NO_ADDRESS = 1 << 6;
        const NO_FAILOVER = 1 << 9;
        const KNOWS_EXTENSIONS = 1 << 10;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Marks: u8 {
        /// The sender holds its writes for a failover, so its offset is final.
        const PAUSED = 1;
        /// A vote is wanted even though the primary has not failed.
        const FORCED = 1 << 1;
        const KNOWS_EXTENSIONS = 1 << 2;
    }
}

/// What every message says of its sender. A replica gives the epoch and the slots of its primary.
pub(super) struct Header {
    pub(super) sender: NodeId,
    /// It has an IP address only if one is announced.
    pub(super) location: Location,
    pub(super) current_epoch: u64,
    pub(super) epoch: u64,
    pub(super) offset: u64,
    pub(super) slots: SlotSet,
    pub(super) primary: Option<NodeId>,
    pub(super) flags: Flags,
    pub(super) is_down: bool,
    pub(super) marks: Marks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Beat {
    Ping,
    Pong,
    /// A ping that an unknown node may send.
    Meet,
}

/// What the sender knows of a third node.
pub(super) struct Rumour {
    pub(super) id: NodeId,
    /// In seconds since the Unix epoch.
    pub(super) ping: u32,
    pub(super) pong: u32,
    pub(super) location: Location,
    pub(super) flags: Flags,
}

#[derive(Default)]
pub(super) struct Gossip {
    pub(super) rumours: Vec<Rumour>,
    pub(super) hostname: String,
    pub(super) nickname: String,
    pub(super) shard: Option<NodeId>,
    /// The nodes that an operator has had forgotten, and the seconds for which they stay so.
    pub(super) forgotten: Vec<(NodeId, u64)>,
}

pub(super) enum Body<'a> {
    Heartbeat(Beat, Gossip),
    Fail(NodeId),
    Publish {
        is_for_shard: bool,
        channel: &'a [u8],
        message: &'a [u8],
    },
    VoteRequest,
    Vote,
    /// The receiver has claimed slots that this node holds with a later epoch.
    Update {
        owner: NodeId,
        epoch: u64,
        slots: Box<SlotSet>,
    },
    /// A replica asks its primary to hold all writes.
    Handover,
    /// One of a module's, or of a later version.
    Other(u16),
}

impl Body<'_> {
    pub(super) fn kind(&self) -> u16 {
        match *self {
            Self::Heartbeat(beat, _) => beat as u16,
            Self::Fail(_) => 3,
            Self::Publish {
                is_for_shard: false,
                ..
            } => 4,
            Self::VoteRequest => 5,
            Self::Vote => 6,
            Self::Update { .. } => 7,
            Self::Handover => 8,
            Self::Publish {
                is_for_shard: true, ..
            } => 10,
            Self::Other(kind) => kind,
        }
    }
}

/// The length of the message that `bytes` start with, once enough has come to tell.
pub(super) fn len_of(bytes: &[u8], longest: usize) -> Result<Option<usize>, Malformed> {
    let mut input = Input(bytes);
    let (Ok(signature), Ok(len)) = (input.array(), input.u32()) else {
        return Ok(None);
    };
    match len as usize {
        _ if signature != SIGNATURE => Err(Malformed("it lacks the signature")),
        ..HEADER_LEN => Err(Malformed("it is shorter than a header")),
        len if len > longest => Err(Malformed("it is too long")),
        len => Ok(Some(len)),
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    const SHORT: Malformed = Malformed("it is shorter than its parts");

    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Self::SHORT)
    }

    fn array<const N: usize>(&mut self) -> Result<&'a [u8; N], Malformed> {
        self.bytes(N)?.try_into().map_err(|_| Self::SHORT)
    }

    fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().copied().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().copied().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().copied().map(u64::from_be_bytes)
    }

    fn id_or_none(&mut self) -> Result<Option<NodeId>, Malformed> {
        let id = Some(self.array::<40>()?).filter(|id| **id != [0; 40]);
        id.map(|id| NodeId::parse(id).ok_or(Malformed("an id is not of letters and digits")))
            .transpose()
    }

    fn id(&mut self) -> Result<NodeId, Malformed> {
        self.id_or_none()?.ok_or(Malformed("an id is missing"))
    }

    fn ip(&mut self) -> Result<String, Malformed> {
        Name::Ip
            .parse(until_nul(self.bytes(IP_LEN)?))
            .ok_or(Malformed("an address is none"))
    }

    fn rumour(&mut self) -> Result<Rumour, Malformed> {
        let (id, ping, pong, ip) = (self.id()?, self.u32()?, self.u32()?, self.ip()?);
        let (port, bus_port, flags, other_port) =
            (self.u16()?, self.u16()?, self.u16()?, self.u16()?);
        self.bytes(2)?;
        let location = Location {
            ip,
            port,
            other_port,
            bus_port,
        };
        Ok(Rumour {
            id,
            ping,
            pong,
            location,
            flags: Flags::from_bits_truncate(flags),
        })
    }

    /// An extension of an unknown type is skipped, and so is a name that would not be plain in a line.
    fn gossip(&mut self, rumours: u16, extensions: u16) -> Result<Gossip, Malformed> {
        let rumours = (0..rumours)
            .map(|_| self.rumour())
            .collect::<Result<_, _>>()?;
        let mut gossip = Gossip {
            rumours,
            ..Gossip::default()
        };
        for _ in 0..extensions {
            let (len, kind, _) = (self.u32()? as usize, self.u16()?, self.u16()?);
            let len = len.checked_sub(8).filter(|len| len % 8 == 0);
            let mut data =
                Input(self.bytes(len.ok_or(Malformed("an extension is not of whole words"))?)?);
            match kind {
                HOSTNAME => {
                    gossip.hostname = Name::Host.parse(until_nul(data.0)).unwrap_or_default()
                }
                NICKNAME => {
                    gossip.nickname = Name::Nickname.parse(until_nul(data.0)).unwrap_or_default()
                }
                FORGOTTEN => gossip.forgotten.push((data.id()?, data.u64()?)),
                SHARD => gossip.shard = Some(data.id()?),
                _ => {}
            }
        }
        Ok(gossip)
    }
}

/// Reads a message whose length [`len_of`] has given.
pub(super) fn decode(bytes: &[u8]) -> Result<(Header, Body<'_>), Malformed> {
    let mut input = Input(bytes);
    input.bytes(8)?;
    if input.u16()? != VERSION {
        return Err(Malformed("it is of another version"));
    }
    let (port, kind, rumours) = (input.u16()?, input.u16()?, input.u16()?);
    let (current_epoch, epoch, offset, sender) =
        (input.u64()?, input.u64()?, input.u64()?, input.id()?);
    let (slots, primary, ip) = (
        SlotSet::from_bytes(input.array()?),
        input.id_or_none()?,
        input.ip()?,
    );
    let (extensions, _, other_port, bus_port) =
        (input.u16()?, input.bytes(30)?, input.u16()?, input.u16()?);
    let (flags, &[state, marks, _, _]) = (Flags::from_bits_truncate(input.u16()?), input.array()?);
    let (location, marks) = (
        Location {
            ip,
            port,
            other_port,
            bus_port,
        },
        Marks::from_bits_truncate(marks),
    );
    if primary == Some(sender) {
        return Err(Malformed("its sender follows itself"));
    }
    let body = match kind {
        0 => Body::Heartbeat(Beat::Ping, input.gossip(rumours, extensions)?),
        1 => Body::Heartbeat(Beat::Pong, input.gossip(rumours, extensions)?),
        2 => Body::Heartbeat(Beat::Meet, input.gossip(rumours, extensions)?),
        3 => Body::Fail(input.id()?),
        4 | 10 => {
            let lens = (input.u32()? as usize, input.u32()? as usize);
            let (channel, message) = (input.bytes(lens.0)?, input.bytes(lens.1)?);
            Body::Publish {
                is_for_shard: kind == 10,
                channel,
                message,
            }
        }
        5 => Body::VoteRequest,
        6 => Body::Vote,
        7 => {
            let (epoch, owner) = (input.u64()?, input.id()?);
            Body::Update {
                owner,
                epoch,
                slots: SlotSet::from_bytes(input.array()?).into(),
            }
        }
        8 => Body::Handover,
        _ => Body::Other(kind),
    };
    if !input.0.is_empty() && !matches!(body, Body::Other(_)) {
        return Err(Malformed("it is longer than its parts"));
    }
    let is_down = state != 0;
    Ok((
        Header {
            sender,
            location,
            current_epoch,
            epoch,
            offset,
            slots,
            primary,
            flags,
            is_down,
            marks,
        },
        body,
    ))
}

fn write_padded(output: &mut Vec<u8>, bytes: &[u8], len: usize) {
    let end = output.len() + len;
    output.extend_from_slice(bytes);
    output.resize(end, 0);
}

fn write_u16s<const N: usize>(output: &mut Vec<u8>, numbers: [u16; N]) {
    output.extend_from_slice(numbers.map(u16::to_be_bytes).as_flattened());
}

impl Gossip {
    /// The type and the data of each.
    fn extensions(&self) -> Vec<(u16, Vec<u8>)> {
        let names = [(HOSTNAME, &self.hostname), (NICKNAME, &self.nickname)].into_iter();
        let names = names.filter(|(_, name)| !name.is_empty());
        let forgotten = self
            .forgotten
            .iter()
            .map(|(id, seconds)| [&id.0[..], &seconds.to_be_bytes()].concat());
        names
            .map(|(kind, name)| (kind, [name.as_bytes(), &[0]].concat()))
            .chain(forgotten.map(|data| (FORGOTTEN, data)))
            .chain(self.shard.map(|shard| (SHARD, shard.0.into())))
            .collect()
    }
}

/// The longest channel and message, together, that a message has room for.
pub(crate) const LONGEST_PUBLICATION: usize = u32::MAX as usize - HEADER_LEN - 8;

pub(super) fn encode(header: &Header, body: &Body<'_>) -> Vec<u8> {
    let (rumours, extensions) = match body {
        Body::Heartbeat(_, gossip) => (&gossip.rumours[..], gossip.extensions()),
        _ => Default::default(),
    };
    let (
        mut bytes,
        Location {
            ip,
            port,
            other_port,
            bus_port,
        },
    ) = (Vec::with_capacity(4096), &header.location);
    let output = &mut bytes;
    write_padded(output, SIGNATURE, 8);
    write_u16s(output, [VERSION, *port, body.kind(), rumours.len() as u16]);
    output.extend(
        [header.current_epoch, header.epoch, header.offset]
            .map(u64::to_be_bytes)
            .as_flattened(),
    );
    output.extend(header.sender.0);
    header.slots.write(output);
    output.extend(header.primary.map_or([0; 40], |primary| primary.0));
    write_padded(output, ip.as_bytes(), IP_LEN);
    write_padded(output, &(extensions.len() as u16).to_be_bytes(), 32);
    write_u16s(output, [*other_port, *bus_port, header.flags.bits()]);
    output.extend([header.is_down.into(), header.marks.bits(), 0, 0]);
    for Rumour {
        id,
        ping,
        pong,
        location,
        flags,
    } in rumours
    {
        output.extend(id.0);
        output.extend([*ping, *pong].map(u32::to_be_bytes).as_flattened());
        write_padded(output, location.ip.as_bytes(), IP_LEN);
        write_u16s(
            output,
            [
                location.port,
                location.bus_port,
                flags.bits(),
                location.other_port,
                0,
            ],
        );
    }
    for (kind, data) in extensions {
        let len = data.len().next_multiple_of(8);
        output.extend((8 + len as u32).to_be_bytes());
        write_u16s(output, [kind, 0]);
        write_padded(output, &data, len);
    }
    match body {
        Body::Fail(id) => output.extend(id.0),
        Body::Publish {
            channel, message, ..
        } => {
            output.extend(
                [channel, message]
                    .map(|text| (text.len() as u32).to_be_bytes())
                    .as_flattened(),
            );
            [channel, message]
                .into_iter()
                .for_each(|text| output.extend_from_slice(text));
        }
        Body::Update {
            owner,
            epoch,
            slots,
        } => {
            output.extend(epoch.to_be_bytes().into_iter().chain(owner.0));
            slots.write(output);
        }
        _ => {}
    }
    let len = bytes.len() as u32;
    bytes[4..8].copy_from_slice(&len.to_be_bytes());
    bytes
}
