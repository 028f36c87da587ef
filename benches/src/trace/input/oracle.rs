//! libCacheSim's oracleGeneral. Each record is a read, in 24 bytes, with the low byte of each number first:
//!
//! ```text
//! | seconds: u32 | object: u64 | size: u32 | index of the object's next request: i64 |
//! ```

use std::io::{BufReader, Read};

use crate::trace::error::Error;
use crate::trace::events::{Builder, MAX_SIZE, Request};
use crate::trace::source::{Source, unreadable};

const RECORD_LEN: usize = 24;

pub(super) fn read(source: Source, builder: &mut Builder) -> Result<(), Error> {
    let path = source.path.clone();
    let mut input = BufReader::with_capacity(1 << 16, source.into_bytes());
    let mut record = Vec::with_capacity(RECORD_LEN);
    for number in 1_u64.. {
        record.clear();
        (&mut input)
            .take(RECORD_LEN as u64)
            .read_to_end(&mut record)
            .map_err(|error| unreadable(&path, error))?;
        if record.is_empty() || builder.is_full() {
            break;
        }
        let request = parse(&record, builder).map_err(|cause| {
            let reason = format!("it is not oracleGeneral, or is damaged: record {number} {cause}");
            Error::Content(path.clone(), reason)
        })?;
        builder.push(request)?;
    }
    Ok(())
}

fn parse(record: &[u8], builder: &mut Builder) -> Result<Request, String> {
    if record.len() < RECORD_LEN {
        return Err(format!("has {} of its {RECORD_LEN} bytes", record.len()));
    }
    let number = |range: std::ops::Range<usize>| {
        let bytes = record[range].iter().rev();
        bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    // The index is not used, since it is wrong for a trace that has been cut. It does tell other files apart.
    let next = number(16..24) as i64;
    if !(-2..1 << 40).contains(&next) && next != i64::MAX {
        return Err(format!("has {next} as the index of its next request"));
    }
    let size = number(12..16) as u32;
    if size > MAX_SIZE {
        return Err(format!("has a size of {size} bytes, which is over 512 MiB"));
    }
    Ok(Request {
        millis: Some(1000 * number(0..4)),
        size: Some(size),
        ..Request::read(builder.number(number(4..12)))
    })
}
