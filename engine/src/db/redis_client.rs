//! Makes a [`Connection`] one of the `redis` crate's.

use std::io;
use std::task::Poll;

use mortise_persistence::resp;
use redis::{Cmd, ErrorKind, Pipeline, RedisFuture, RedisResult, ServerErrorKind, Value};

use super::session::Session;
use super::{Connection, Error, methods};
use crate::protocol::command::Flags;

/// The commands that the crate has packed, each as its words.
fn unpack(mut packed: &[u8]) -> RedisResult<Vec<Vec<Vec<u8>>>> {
    let mut commands = Vec::new();
    while !packed.is_empty() {
        let words = Vec::<resp::Value>::try_from(resp::Value::read(&mut packed)?)
            .and_then(|words| words.into_iter().map(Vec::try_from).collect());
        commands.push(words.map_err(io::Error::other)?);
    }
    Ok(commands)
}

/// A reply as the crate reads it from a server.
fn parse(output: Result<Vec<u8>, Error>) -> RedisResult<Value> {
    match output {
        Ok(output) => redis::parse_redis_value(&output),
        Err(Error::Disk(cause)) => {
            let line = cause.replace(['\r', '\n'], " ");
            redis::parse_redis_value(format!("-MISCONF {line}\r\n").as_bytes())
        }
        Err(error) => Err(io::Error::new(io::ErrorKind::BrokenPipe, error).into()),
    }
}

/// The `count` replies after the first `offset`. Those before are the replies to `MULTI` and to the commands that it has queued.
fn select(mut replies: Vec<Value>, offset: usize, count: usize) -> RedisResult<Vec<Value>> {
    let mut wanted = replies.split_off(offset.min(replies.len()));
    if let Some(Value::ServerError(cause)) = replies
        .iter()
        .find(|reply| matches!(reply, Value::ServerError(_)))
    {
        let kind = ErrorKind::Server(ServerErrorKind::ExecAbort);
        return Err((kind, "the transaction was discarded", cause.to_string()).into());
    }
    wanted.truncate(count);
    Ok(wanted)
}

fn only(mut replies: Vec<Value>) -> RedisResult<Value> {
    match (replies.pop(), replies.is_empty()) {
        (Some(reply), true) => Ok(reply),
        _ => {
            Err(io::Error::new(io::ErrorKind::InvalidInput, "expected exactly one command").into())
        }
    }
}

impl redis::ConnectionLike for Connection {
    fn req_packed_command(&mut self, packed: &[u8]) -> RedisResult<Value> {
        only(self.req_packed_commands(packed, 0, usize::MAX)?)
    }

    fn req_packed_commands(
        &mut self,
        packed: &[u8],
        offset: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        let mut replies = Vec::new();
        for words in unpack(packed)? {
            replies.push(parse(self.run(&methods::words(&[], &words)))?);
        }
        select(replies, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.database().number() as i64
    }

    fn check_connection(&mut self) -> bool {
        self.execute(&["PING"]).is_ok()
    }

    fn is_open(&self) -> bool {
        self.is_open()
    }
}

/// Gives up a blocked command if its future is dropped.
struct CancelOnDrop<'a>(&'a Session);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Connection {
    async fn run_async(&mut self, words: &[Vec<u8>]) -> Result<Vec<u8>, Error> {
        let session = self.session()?;
        if let Poll::Ready(output) =
            session.run(&methods::words(&[], words), Flags::NEEDS_SOCKET)?
        {
            return Ok(output);
        }
        let blocked = CancelOnDrop(session);
        std::future::poll_fn(|cx| blocked.0.poll_blocked(None, cx.waker())).await
    }

    async fn run_packed(&mut self, packed: &[u8]) -> RedisResult<Vec<Value>> {
        let mut replies = Vec::new();
        for words in unpack(packed)? {
            replies.push(parse(self.run_async(&words).await)?);
        }
        Ok(replies)
    }
}

impl redis::aio::ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move { only(self.run_packed(&command.get_packed_command()).await?) })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async move {
            select(
                self.run_packed(&pipeline.get_packed_pipeline()).await?,
                offset,
                count,
            )
        })
    }

    fn get_db(&self) -> i64 {
        self.database().number() as i64
    }
}
