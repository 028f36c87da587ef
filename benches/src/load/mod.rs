//! A load generator on one thread. An *operation* is a few commands that are sent together.
//!
//! In a closed loop each connection waits for its replies, which finds the throughput. At a fixed rate operations
//! are sent when they are due, answered or not, and timed from then. So a stall counts against every operation that it
//! delays, and not just the one that met it.

pub(crate) mod script;

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use script::Script;

use crate::cpu::thread_time;
use crate::redis::TIMEOUT;

/// Writes an operation for the connection that has this index.
pub(crate) type Source<'a> = &'a mut dyn FnMut(usize, &mut Script);

pub(crate) struct Driver {
    poll: Poll,
    events: Events,
    links: Vec<Link>,
    buffer: Vec<u8>,
    unanswered: usize,
    last_heard: Instant,
}

struct Link {
    stream: TcpStream,
    script: Script,
    /// Where each unanswered operation ends in the script, and when it was due.
    operations: VecDeque<(usize, Instant)>,
}

pub(crate) struct Throughput {
    pub(crate) operations: u64,
    pub(crate) elapsed: Duration,
    /// The share of that time for which the client had a core.
    pub(crate) client_share: f64,
}

/// In nanoseconds from when operations were due: until they were answered, and until they were sent.
pub(crate) struct Latency {
    pub(crate) answered: Histogram<u64>,
    pub(crate) sent: Histogram<u64>,
}

impl Throughput {
    pub(crate) fn per_second(&self) -> f64 {
        self.operations as f64 / self.elapsed.as_secs_f64()
    }
}

impl Driver {
    pub(crate) fn new(streams: Vec<std::net::TcpStream>) -> io::Result<Self> {
        let (poll, mut links) = (Poll::new()?, Vec::new());
        for stream in streams {
            stream.set_nonblocking(true)?;
            let mut stream = TcpStream::from_std(stream);
            poll.registry().register(
                &mut stream,
                Token(links.len()),
                Interest::READABLE | Interest::WRITABLE,
            )?;
            links.push(Link {
                stream,
                script: Script::default(),
                operations: VecDeque::new(),
            });
        }
        let (events, buffer) = (Events::with_capacity(links.len()), vec![0; 256 << 10]);
        Ok(Self {
            poll,
            events,
            links,
            buffer,
            unanswered: 0,
            last_heard: Instant::now(),
        })
    }

    /// Runs one operation for each of `items`, in order.
    pub(crate) fn fill(
        &mut self,
        items: std::ops::Range<u32>,
        operation: impl Fn(u32, &mut Script),
    ) -> io::Result<()> {
        let mut items = items.peekable();
        while items.peek().is_some() {
            let now = Instant::now();
            items
                .by_ref()
                .take(2000)
                .for_each(|item| self.add(0, now, &mut |_, script| operation(item, script)));
            self.links[0].flush()?;
            while self.unanswered > 0 {
                self.exchange(TIMEOUT, &mut |_| {})?;
            }
        }
        Ok(())
    }

    /// Has each connection send `depth` operations, and the next when all are answered.
    pub(crate) fn closed_loop(
        &mut self,
        depth: usize,
        time: Duration,
        source: Source<'_>,
    ) -> io::Result<Throughput> {
        let (started, busy_before, mut operations) = (Instant::now(), thread_time(), 0);
        let mut now = started;
        while now < started + time || self.unanswered > 0 {
            for index in 0..if now < started + time {
                self.links.len()
            } else {
                0
            } {
                if self.links[index].operations.is_empty() {
                    (0..depth).for_each(|_| self.add(index, now, source));
                    self.links[index].flush()?;
                }
            }
            self.exchange(TIMEOUT, &mut |_| operations += 1)?;
            now = Instant::now();
        }
        let elapsed = now - started;
        Ok(Throughput {
            operations,
            elapsed,
            client_share: (thread_time() - busy_before).div_duration_f64(elapsed),
        })
    }

    /// Sends `rate` operations a second, over the connections in turn, while `goes_on` says so of their times.
    pub(crate) fn fixed_rate(
        &mut self,
        rate: f64,
        goes_on: &dyn Fn(Duration) -> bool,
        source: Source<'_>,
    ) -> io::Result<Latency> {
        let histogram = || Histogram::new_with_max(3_600_000_000_000, 3).map_err(io::Error::other);
        let mut latency = Latency {
            answered: histogram()?,
            sent: histogram()?,
        };
        let (started, mut count) = (Instant::now(), 0);
        loop {
            let offset = Duration::from_secs_f64(count as f64 / rate);
            let (due, now, is_over) = (started + offset, Instant::now(), !goes_on(offset));
            if is_over && self.unanswered == 0 {
                return Ok(latency);
            }
            if !is_over && due <= now {
                let index = count % self.links.len();
                self.add(index, due, source);
                self.links[index].flush()?;
                latency
                    .sent
                    .saturating_record((now - due).as_nanos() as u64);
                count += 1;
            } else {
                // The server may have been woken on this core.
                std::thread::yield_now();
            }
            // A sleep cannot be shorter than a millisecond, and may be longer than was asked for.
            let wait = if is_over {
                TIMEOUT
            } else {
                (due - now).saturating_sub(Duration::from_millis(2))
            };
            self.exchange(wait, &mut |time| {
                latency.answered.saturating_record(time.as_nanos() as u64)
            })?;
        }
    }

    fn add(&mut self, index: usize, due: Instant, source: Source<'_>) {
        let link = &mut self.links[index];
        source(index, &mut link.script);
        link.operations.push_back((link.script.end(), due));
        if self.unanswered == 0 {
            self.last_heard = due;
        }
        self.unanswered += 1;
    }

    /// Waits once for the sockets, and tells how long each operation that they answer has taken.
    fn exchange(&mut self, wait: Duration, answered: &mut dyn FnMut(Duration)) -> io::Result<()> {
        match self.poll.poll(&mut self.events, Some(wait)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            outcome => outcome?,
        }
        for event in &self.events {
            let link = &mut self.links[event.token().0];
            link.flush()?;
            if event.is_readable() {
                link.receive(&mut self.buffer)?;
                self.last_heard = Instant::now();
                while let Some((_, due)) = link
                    .operations
                    .pop_front_if(|(end, _)| *end <= link.script.progress())
                {
                    answered(self.last_heard - due);
                    self.unanswered -= 1;
                }
            }
        }
        if self.events.is_empty() && self.unanswered > 0 && self.last_heard.elapsed() >= TIMEOUT {
            return Err(io::Error::other(format!(
                "it has not answered for {TIMEOUT:?}"
            )));
        }
        Ok(())
    }
}

impl Link {
    fn flush(&mut self) -> io::Result<()> {
        while !self.script.requests.is_empty() {
            match self.stream.write(&self.script.requests) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                written => drop(self.script.requests.drain(..written?)),
            }
        }
        Ok(())
    }

    /// A read that does not fill the buffer has emptied the socket, so whatever comes next is a new event.
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        loop {
            let len = match self.stream.read(buffer) {
                Ok(0) => return Err(io::Error::other("it has closed the connection")),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                read => read?,
            };
            self.script.check(&buffer[..len])?;
            if len < buffer.len() {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// A client that waited for each reply would never get the first.
    #[test]
    fn at_a_fixed_rate_a_stall_delays_no_operation_and_counts_against_all() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut driver = Driver::new(vec![
            std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap(),
        ])
        .unwrap();
        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream
                .read_exact(&mut [0; 100 * b"*1\r\n$1\r\nA\r\n".len()])
                .unwrap();
            stream.write_all(&script::OK.repeat(100)).unwrap();
            stream
        });
        let goes_on = |time| time < Duration::from_micros(99_500);
        let latency = driver
            .fixed_rate(1000.0, &goes_on, &mut |_, script| {
                _ = script.call(&[b"A"], script::OK)
            })
            .unwrap();
        assert_eq!(latency.answered.len(), 100);
        assert!(latency.answered.value_at_quantile(0.5) >= 48_000_000);
        server.join().unwrap();
    }
}
