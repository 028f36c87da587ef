//! Whatever a primary sends, its replica follows or says why not, and its data can be saved and loaded.
#![no_main]

use std::collections::VecDeque;
use std::io::{self, ErrorKind};

use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Config, Host, ManualClock, PrimaryLink};
use mortise_fuzz::{START, check_round_trip, open, run};

/// An RDB with no keys and no checksum.
const FULL_SYNC: &[u8] =
    b"+OK\r\n+OK\r\n+OK\r\n+FULLRESYNC 0000000000000000000000000000000000000000 0\r\n\
                           $18\r\nREDIS0011\xff\0\0\0\0\0\0\0\0";

/// Gives its bytes in pieces, with a pause after each, and then closes.
struct Primary {
    bytes: VecDeque<u8>,
    piece: usize,
    is_pausing: bool,
}

impl io::Read for Primary {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_pausing ^= true;
        let len = buffer.len().min(self.piece);
        if self.is_pausing {
            Err(ErrorKind::WouldBlock.into())
        } else {
            self.bytes.read(&mut buffer[..len])
        }
    }
}

impl io::Write for Primary {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl PrimaryLink for Primary {}

struct Network(Option<Primary>);

impl Host for Network {
    fn open_primary_link(
        &mut self,
        _: &Config,
        _: &str,
        _: u16,
    ) -> io::Result<Box<dyn PrimaryLink>> {
        Ok(Box::new(self.0.take().ok_or(ErrorKind::ConnectionRefused)?))
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, bytes @ ..] = bytes else { return };
    // A script may run for ever.
    if bytes
        .windows(4)
        .any(|word| word.eq_ignore_ascii_case(b"eval") || word.eq_ignore_ascii_case(b"call"))
    {
        return;
    }
    let bytes = if choice & 1 == 0 {
        [FULL_SYNC, bytes].concat()
    } else {
        bytes.into()
    };
    let ticks = bytes.len() + 10;
    let mut network = Network(Some(Primary {
        bytes: bytes.into(),
        piece: 1 << (choice >> 5),
        is_pausing: false,
    }));
    let directives = [("dir", "/data"), ("save", ""), ("replicaof", "primary 1")];
    let mut engine = open(
        &SimulatedDisk::new(0),
        &ManualClock::new(START),
        &directives,
    )
    .unwrap();
    (0..ticks).for_each(|_| _ = engine.tick(&mut network));
    assert!(
        run(&mut engine, "INFO replication")
            .to_string()
            .contains("master_link_error:")
    );
    _ = run(&mut engine, "REPLICAOF NO ONE");
    check_round_trip(&mut engine);
});
