//! A replica's side of the handshake, from the replies to `REPLCONF` until the primary has answered `PSYNC`.

use mortise_persistence::position::Position;

use super::Replication;
use super::link::{Channel, Fault, Step, WRITER_QUESTION};
use crate::propagation::Effects;

/// How the primary has answered `PSYNC`.
pub(crate) enum Answer {
    /// It sends a snapshot, which is at this position.
    FullSync(Position),
    /// It goes on with the stream, perhaps under a new id.
    Continue(Option<String>),
}

impl Replication {
    /// Reads the replies that have come, and sends what follows them. Gives `None` until `PSYNC` has been answered.
    pub(crate) fn shake_hands(
        &mut self,
        channel: &mut Channel,
        step: &mut Step,
        effects: &mut Effects,
    ) -> Result<Option<Answer>, Fault> {
        while let Step::Greeted(left, is_for_auth) = step {
            let Some(line) = channel.line()? else {
                return Ok(None);
            };
            // A primary may lack any option of `REPLCONF`. If it refuses more than that, it refuses `PSYNC` too.
            if std::mem::take(is_for_auth) && line != b"+OK" {
                return Err(Fault::unexpected("AUTH", &line));
            }
            *left -= 1;
            if *left > 0 {
                continue;
            }
            // The last option was the version, which Valkey and Mortise take.
            let is_redis = line != b"+OK";
            effects.peers.may_have_old_redis |= is_redis;
            if is_redis {
                self.is_from_peer = true;
                *step = self.send_psync(channel);
            } else {
                channel.send(&["REPLCONF", "version", WRITER_QUESTION]);
                *step = Step::Questioned;
            }
        }
        if let Step::Questioned = step {
            let Some(line) = channel.line()? else {
                return Ok(None);
            };
            self.is_from_peer = line != b"+OK";
            *step = self.send_psync(channel);
        }
        channel
            .line()?
            .map(|line| self.parse_answer(&line))
            .transpose()
    }

    fn send_psync(&self, channel: &mut Channel) -> Step {
        let (id, next) = self.position().map_or(("?".into(), -1), |position| {
            (position.id, position.offset as i64 + 1)
        });
        let words = ["PSYNC", &id, &next.to_string(), "FAILOVER"];
        channel.send(&words[..3 + usize::from(self.failover.is_some())]);
        Step::Asked
    }

    fn parse_answer(&self, line: &[u8]) -> Result<Answer, Fault> {
        let unexpected = || Fault::unexpected("PSYNC", line);
        match String::from_utf8_lossy(line).split(' ').collect::<Vec<_>>()[..] {
            ["+FULLRESYNC", id, offset] => {
                let offset = offset.parse().ok().filter(|&offset| offset < 1 << 62);
                let (id, offset) = parse_id(id).zip(offset).ok_or_else(unexpected)?;
                Ok(Answer::FullSync(Position { id, offset, db: 0 }))
            }
            ["+CONTINUE", ref id @ ..] if self.has_backlog => {
                let id = id
                    .first()
                    .map(|id| parse_id(id).ok_or_else(unexpected))
                    .transpose()?;
                Ok(Answer::Continue(id.filter(|id| *id != self.id)))
            }
            _ => Err(unexpected()),
        }
    }
}

/// An id that is plain enough for a line of `INFO`.
fn parse_id(word: &str) -> Option<String> {
    (word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_alphanumeric())).then(|| word.into())
}
