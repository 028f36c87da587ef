//! Any bytes parse to the same commands, reply or error, however they are cut into pieces.
#![no_main]

use std::io::BufReader;

use mortise_persistence::resp::{ProtocolError, Requests, Value};

fn parse(bytes: &[u8], piece_len: usize) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
    let (mut input, mut requests, mut commands) = (Vec::new(), Requests::default(), Vec::new());
    for piece in bytes.chunks(piece_len) {
        input.extend_from_slice(piece);
        loop {
            let (outcome, is_full) = (requests.parse(&mut input, 1000), requests.is_full());
            commands.extend(
                (0..requests.len())
                    .map(|index| requests.get(index, &input).words().map(Vec::from).collect()),
            );
            input.drain(..requests.release());
            match outcome {
                Err(error) => return (commands, Some(error)),
                Ok(()) if is_full => {}
                Ok(()) => break,
            }
        }
    }
    (commands, None)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&piece_len, bytes)) = bytes.split_first() else {
        return;
    };
    assert_eq!(
        parse(bytes, usize::from(piece_len) + 1),
        parse(bytes, usize::MAX)
    );
    let reply = Value::read(&mut BufReader::with_capacity(
        usize::from(piece_len) + 1,
        bytes,
    ))
    .ok();
    assert_eq!(
        reply,
        Value::parse(bytes).ok().flatten().map(|(value, _)| value)
    );
    if let Ok(Some((value, len))) = Value::parse(bytes) {
        assert_eq!(Value::parse(&bytes[..len - 1]), Ok(None));
        assert_eq!(Value::parse(&bytes[..len]), Ok(Some((value, len))));
    }
});
