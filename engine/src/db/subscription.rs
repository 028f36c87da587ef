//! Pub/Sub.

use std::collections::VecDeque;
use std::fmt;
use std::task::{Poll, Waker, ready};
use std::time::{Duration, Instant};

use mortise_persistence::resp::Value;

use super::access::Access;
use super::session::{self, Session};
use super::{Db, Error, Result, methods};
use crate::protocol::command::Flags;

/// A message that was published, or a keyspace notification.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Where it was published.
    pub channel: Vec<u8>,
    /// The pattern that the channel has matched, if it came through one.
    pub pattern: Option<Vec<u8>>,
    /// What was published.
    pub payload: Vec<u8>,
}

/// Receives the messages of some channels and patterns, until it is dropped. It does not keep the store open.
///
/// Messages wait until they are received, up to the hard `client-output-buffer-limit` of the class `pubsub`, which is 32 MB.
/// Past that, it gets [`Error::Disconnected`].
pub struct Subscription {
    session: Session,
    received: VecDeque<Message>,
}

impl<A: Access> Db<A> {
    /// Sends a message to a channel. Returns how many subscriptions it has reached.
    pub fn publish(&self, channel: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Result<usize> {
        Ok(self
            .execute(&[b"PUBLISH", channel.as_ref(), payload.as_ref()])?
            .try_into()?)
    }
}

impl Db {
    /// Subscribes to channels.
    pub fn subscribe(&self, channels: &[impl AsRef<[u8]>]) -> Result<Subscription> {
        let mut subscription = self.new_subscription()?;
        subscription.subscribe(channels)?;
        Ok(subscription)
    }

    /// Subscribes to the channels that match glob patterns.
    pub fn psubscribe(&self, patterns: &[impl AsRef<[u8]>]) -> Result<Subscription> {
        let mut subscription = self.new_subscription()?;
        subscription.psubscribe(patterns)?;
        Ok(subscription)
    }

    fn new_subscription(&self) -> Result<Subscription> {
        let id = self.access.store().call(|state| {
            let now = state.engine.keys.now();
            Ok(state.engine.core.sessions.open_unlisted(now))
        })?;
        Ok(Subscription {
            session: Session::new(&self.access, id),
            received: VecDeque::new(),
        })
    }
}

impl Subscription {
    /// Adds channels.
    pub fn subscribe(&mut self, channels: &[impl AsRef<[u8]>]) -> Result<()> {
        self.change(b"SUBSCRIBE", channels)
    }

    /// Adds patterns.
    pub fn psubscribe(&mut self, patterns: &[impl AsRef<[u8]>]) -> Result<()> {
        self.change(b"PSUBSCRIBE", patterns)
    }

    /// Removes channels.
    pub fn unsubscribe(&mut self, channels: &[impl AsRef<[u8]>]) -> Result<()> {
        self.change(b"UNSUBSCRIBE", channels)
    }

    /// Removes patterns.
    pub fn punsubscribe(&mut self, patterns: &[impl AsRef<[u8]>]) -> Result<()> {
        self.change(b"PUNSUBSCRIBE", patterns)
    }

    /// Blocks the thread until there is a message.
    pub fn recv(&mut self) -> Result<Message> {
        session::block_on(|waker| self.poll_recv(waker))
    }

    /// Blocks the thread until there is a message, or for at most `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Message>> {
        let deadline = Instant::now().checked_add(timeout);
        session::block_until(deadline, |waker| self.poll_recv(waker)).transpose()
    }

    /// The next message, under any runtime. Dropping the future loses none.
    pub async fn recv_async(&mut self) -> Result<Message> {
        std::future::poll_fn(|cx| self.poll_recv(cx.waker())).await
    }

    fn poll_recv(&mut self, waker: &Waker) -> Poll<Result<Message>> {
        loop {
            if let Some(message) = self.received.pop_front() {
                return Poll::Ready(Ok(message));
            }
            let output = ready!(self.session.poll_pushes(waker))?;
            self.take_messages(&output)?;
        }
    }

    fn change(&mut self, command: &[u8], names: &[impl AsRef<[u8]>]) -> Result<()> {
        if !names.is_empty()
            && let Poll::Ready(output) = self
                .session
                .run(&methods::words(&[command], names), Flags::empty())?
        {
            self.take_messages(&output)?;
        }
        Ok(())
    }

    /// Keeps the messages in the session's output, and drops the confirmations.
    fn take_messages(&mut self, mut output: &[u8]) -> Result<()> {
        while let Ok(value) = Value::read(&mut output) {
            if let Value::Error(text) = &value {
                return Err(Error::from_reply(text));
            }
            // A confirmation ends with a count.
            let mut words = Vec::<Value>::try_from(value)?.into_iter().skip(1).rev();
            if let (Some(Value::Bulk(payload)), Some(Value::Bulk(channel))) =
                (words.next(), words.next())
            {
                self.received.push_back(Message {
                    channel,
                    pattern: words.next().map(Vec::try_from).transpose()?,
                    payload,
                });
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
