//! Saves most readings of the system's clock, each of which costs a third of a `GET`.

use mortise_store::Keyspace;

use crate::node::Core;

const NANOS_PER_MILLI: u32 = 1_000_000;

/// Knows by the processor's counter when the millisecond that was last read ends. So the keyspace's time stays exact.
#[derive(Default)]
pub(super) struct CachedClock {
    /// The counter before the last reading.
    counter: u64,
    nanos_left: u64,
}

impl CachedClock {
    #[inline]
    pub(super) fn update(&mut self, keys: &mut Keyspace, core: &Core) {
        let stopwatch = &core.timing.clock;
        let counter = stopwatch.raw();
        if counter < self.counter
            || stopwatch.delta_as_nanos(self.counter, counter) >= self.nanos_left
        {
            let now = core.clock.now();
            self.counter = counter;
            self.nanos_left = (NANOS_PER_MILLI - now.subsec_nanos() % NANOS_PER_MILLI).into();
            keys.set_now(now.into());
        }
    }
}
