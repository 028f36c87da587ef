//! A channel that carries batches one way between two threads, and returns them empty for reuse.
//!
//! A fixed number of batches go round, so nothing is allocated once they have grown. When none is empty, the sender
//! goes on filling the one that it has.

use std::sync::Arc;

use crossbeam::queue::ArrayQueue;

use crate::net::waker::Waker;

/// How many batches can be on their way.
const BATCHES: usize = 8;

pub(super) trait Batch: Default {
    fn is_empty(&self) -> bool;
}

struct Channel<T> {
    full: ArrayQueue<T>,
    empty: ArrayQueue<T>,
    sender: Arc<Waker>,
    receiver: Arc<Waker>,
}

pub(super) struct Sender<T> {
    /// The batch that is being filled.
    pub(super) pending: T,
    channel: Arc<Channel<T>>,
}

pub(super) struct Receiver<T>(Arc<Channel<T>>);

/// A channel between the threads that these wakers wake.
pub(super) fn between<T: Batch>(
    sender: &Arc<Waker>,
    receiver: &Arc<Waker>,
) -> (Sender<T>, Receiver<T>) {
    // Either queue has room for all the batches and the pending one, so no push fails.
    let [full, empty] = [(); 2].map(|()| ArrayQueue::new(BATCHES + 1));
    (0..BATCHES).for_each(|_| _ = empty.push(T::default()));
    let channel = Arc::new(Channel {
        full,
        empty,
        sender: Arc::clone(sender),
        receiver: Arc::clone(receiver),
    });
    (
        Sender {
            pending: T::default(),
            channel: Arc::clone(&channel),
        },
        Receiver(channel),
    )
}

impl<T: Batch> Sender<T> {
    /// Whether [`send`](Self::send) would do anything.
    pub(super) fn can_send(&self) -> bool {
        !self.pending.is_empty() && !self.channel.empty.is_empty()
    }

    /// Sends the pending batch, if it holds anything and an empty one can replace it.
    pub(super) fn send(&mut self) {
        if !self.pending.is_empty()
            && let Some(empty) = self.channel.empty.pop()
        {
            self.replace_pending(empty);
        }
    }

    /// Sends the pending batch in any case. Nothing may be sent afterwards.
    pub(super) fn send_last(&mut self) {
        self.replace_pending(T::default());
    }

    fn replace_pending(&mut self, empty: T) {
        _ = self
            .channel
            .full
            .push(std::mem::replace(&mut self.pending, empty));
        self.channel.receiver.notify_if_asleep();
    }
}

impl<T: Batch> Receiver<T> {
    pub(super) fn has_batches(&self) -> bool {
        !self.0.full.is_empty()
    }

    /// Has `unload` empty each batch that has come, in order.
    pub(super) fn receive(&self, mut unload: impl FnMut(&mut T)) {
        let mut count = 0;
        while let Some(mut batch) = self.0.full.pop() {
            unload(&mut batch);
            _ = self.0.empty.push(batch);
            count += 1;
        }
        // The sender may be waiting for an empty batch, but only if all of them were here.
        if count >= BATCHES {
            self.0.sender.notify_if_asleep();
        }
    }
}

#[cfg(test)]
mod tests {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    use super::*;

    impl Batch for Vec<usize> {
        fn is_empty(&self) -> bool {
            self.is_empty()
        }
    }

    /// How often the waker has been notified. It waits up to `seconds` for the first time.
    fn notifications(waker: &Waker, seconds: i64) -> u64 {
        let mut count = [0; 8];
        poll(
            &mut [PollFd::new(waker, PollFlags::IN)],
            Some(&Timespec {
                tv_sec: seconds,
                tv_nsec: 0,
            }),
        )
        .unwrap();
        rustix::io::read(waker, &mut count).map_or(0, |_| u64::from_ne_bytes(count))
    }

    fn wakers() -> [Arc<Waker>; 2] {
        [(); 2].map(|()| Arc::new(Waker::new().unwrap()))
    }

    #[test]
    fn only_a_sleeper_is_woken_and_only_once() {
        let [here, there] = wakers();
        let (mut sender, receiver) = between::<Vec<usize>>(&here, &there);
        let mut send = |number| {
            sender.pending.push(number);
            sender.send();
        };
        send(0);
        assert_eq!(there.sleep_unless(|| receiver.has_batches(), || ()), None);
        assert_eq!(notifications(&there, 0), 0);
        receiver.receive(Vec::clear);
        there.sleep_unless(|| receiver.has_batches(), || (1..4).for_each(send));
        assert_eq!((notifications(&here, 0), notifications(&there, 0)), (0, 1));
    }

    #[test]
    fn everything_arrives_in_order_though_both_sides_sleep() {
        const COUNT: usize = 50_000;
        let [here, there] = wakers();
        let (mut sender, receiver) = between::<Vec<usize>>(&here, &there);
        let sending = std::thread::spawn(move || {
            for number in 0..COUNT {
                sender.pending.push(number);
                sender.send();
                while !sender.pending.is_empty() {
                    here.sleep_unless(
                        || sender.can_send(),
                        || assert_ne!(notifications(&here, 60), 0),
                    );
                    sender.send();
                }
            }
        });
        let mut numbers = Vec::new();
        while numbers.len() < COUNT {
            there.sleep_unless(
                || receiver.has_batches(),
                || assert_ne!(notifications(&there, 60), 0),
            );
            receiver.receive(|batch| numbers.append(batch));
        }
        sending.join().unwrap();
        assert!(numbers.into_iter().eq(0..COUNT));
    }
}
