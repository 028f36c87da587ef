//! The typed methods, a module for each family of commands.
//!
//! A method gives the command's words, which the limits, the AOF and the monitors need, and an action. The action calls the
//! function that the command's handler calls.

mod hashes;
mod keys;
mod lists;
mod sets;
mod sorted_sets;
mod streams;
mod strings;

use std::ops::{Bound, RangeBounds};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

pub use keys::Ttl;
use smallvec::SmallVec;
pub use streams::{Start, StreamEntry};

use super::access::Access;
use super::{Db, Result};
use crate::commands::Context;
use crate::protocol;
use crate::protocol::command::Command;

/// What nearly every family needs.
mod prelude {
    pub(super) use std::time::Duration;

    pub(super) use mortise_encodings::{Flow, IntBuffer};

    pub(super) use super::{indexes, millis, words};
    pub(super) use crate::db::access::Access;
    pub(super) use crate::db::waiting::{Request, Waiting};
    pub(super) use crate::db::{Db, Result};
    pub(super) use crate::protocol::command::{Command, command};
}

impl<A: Access> Db<A> {
    #[inline]
    pub(super) fn run<T>(
        &self,
        command: &'static Command,
        words: &[&[u8]],
        action: impl FnOnce(&mut Context<'_, '_>) -> Result<T, protocol::Error>,
    ) -> Result<T> {
        let mut action = Some(action);
        let mut result = None;
        self.access
            .run_action(command, words, &mut |cx| {
                if let Some(action) = action.take() {
                    result = Some(action(cx)?);
                }
                Ok(())
            })
            .map_err(|error| *error)?;
        Ok(result.expect("an action that is not refused runs"))
    }

    /// As [`run`](Self::run), for a command with a list of items. With an empty list there is nothing to do.
    #[inline]
    fn run_unless_empty<T: Default>(
        &self,
        command: &'static Command,
        words: &[&[u8]],
        action: impl FnOnce(&mut Context<'_, '_>) -> Result<T, protocol::Error>,
    ) -> Result<T> {
        if command.takes(words.len()) {
            self.run(command, words, action)
        } else {
            Ok(T::default())
        }
    }
}

/// The words of a command that ends with a list. There is always a first word.
pub(super) fn words<'a>(
    head: &[&'a [u8]],
    items: &'a [impl AsRef<[u8]>],
) -> SmallVec<[&'a [u8]; 8]> {
    let mut words = SmallVec::from_slice(head);
    words.extend(items.iter().map(AsRef::as_ref));
    if words.is_empty() {
        words.push(&b""[..]);
    }
    words
}

/// The words of a command that ends with a list of pairs.
fn pair_words<'a>(
    head: &[&'a [u8]],
    pairs: &'a [(impl AsRef<[u8]>, impl AsRef<[u8]>)],
) -> SmallVec<[&'a [u8]; 8]> {
    let mut words = SmallVec::from_slice(head);
    for (first, second) in pairs {
        words.extend([first.as_ref(), second.as_ref()]);
    }
    words
}

/// The words of a blocking pop: the command, its arguments and the timeout in seconds.
fn blocking_words(
    name: &str,
    args: &[impl AsRef<[u8]>],
    timeout: Option<Duration>,
) -> Vec<Vec<u8>> {
    let mut words = vec![name.into()];
    words.extend(args.iter().map(|word| word.as_ref().to_vec()));
    words.push(timeout.unwrap_or_default().as_secs_f64().to_string().into());
    words
}

/// A duration in milliseconds, rounded up so that a short one does not become zero.
pub(super) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX)
}

/// A range as the first and the last index that commands take.
fn indexes(range: impl RangeBounds<isize>) -> (i64, i64) {
    const EMPTY: (i64, i64) = (1, 0);
    let start = match range.start_bound() {
        Bound::Unbounded => 0,
        Bound::Included(&start) => start as i64,
        Bound::Excluded(-1) => return EMPTY,
        Bound::Excluded(&before) => (before as i64).saturating_add(1),
    };
    let stop = match range.end_bound() {
        Bound::Unbounded => -1,
        Bound::Included(&stop) => stop as i64,
        Bound::Excluded(0) => return EMPTY,
        Bound::Excluded(&end) => (end as i64).saturating_sub(1),
    };
    (start, stop)
}

/// What a user's closure has made of lent bytes. A panic in it is held until the lock is free.
struct Lent<R>(std::thread::Result<R>);

impl<R> Lent<R> {
    #[inline]
    fn to(read: impl FnOnce(&[u8]) -> R, bytes: &[u8]) -> Self {
        Self(panic::catch_unwind(AssertUnwindSafe(|| read(bytes))))
    }

    #[inline]
    fn result(self) -> R {
        self.0
            .unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
