//! `SCAN`, and its kin for collections.

use mortise_encodings::Cursor;
use mortise_store::{Entry, Slot};

use super::collection::{Collection, Row, Rows};
use super::prelude::*;
use crate::protocol::glob;
use crate::protocol::number::DoubleText;

/// What is being scanned, which decides the options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Keys,
    Fields,
    Members,
}

struct Scan<'a> {
    pattern: Option<&'a [u8]>,
    count: usize,
    type_name: Option<&'a [u8]>,
    has_values: bool,
}

fn cursor(word: &[u8]) -> Result<Cursor, Error> {
    let number = str::from_utf8(word.trim_ascii_start())
        .ok()
        .and_then(|text| text.parse().ok());
    number.map(Cursor).ok_or(Error::new("ERR invalid cursor"))
}

impl<'a> Scan<'a> {
    fn parse(args: Args<'a>, subject: Subject) -> Result<Self, Error> {
        let mut scan = Self {
            pattern: None,
            count: 10,
            type_name: None,
            has_values: true,
        };
        let mut options = Options::new(args);
        while let Some(option) = options.keyword() {
            match &*option {
                b"match" => {
                    scan.pattern = Some(options.value()?).filter(|&pattern| pattern != b"*")
                }
                b"count" => {
                    scan.count = usize::try_from(options.int()?)
                        .ok()
                        .filter(|&count| count > 0)
                        .ok_or(Error::SYNTAX)?
                }
                b"type" if subject == Subject::Keys => scan.type_name = Some(options.value()?),
                b"novalues" if subject == Subject::Fields => scan.has_values = false,
                b"novalues" => {
                    return Err(Error::new("ERR NOVALUES option can only be used in HSCAN"));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(scan)
    }

    fn matches(&self, name: &[u8]) -> bool {
        self.pattern
            .is_none_or(|pattern| glob::matches(pattern, name))
    }

    /// Takes steps until enough has been seen. A step replies with its finds, and counts them in its tally.
    fn run(
        &self,
        reply: &mut ReplyWriter<'_>,
        mut cursor: Cursor,
        mut step: impl FnMut(Cursor, &mut ReplyWriter<'_>, &mut Tally) -> Cursor,
    ) {
        let (header, mut tally) = (reply.defer(), Tally::default());
        for _ in 0..self.count.saturating_mul(10) {
            cursor = step(cursor, reply, &mut tally);
            if cursor == Cursor::START || tally.seen >= self.count {
                break;
            }
        }
        reply.resolve(header, |reply| write_header(reply, cursor, tally.replied));
    }
}

#[derive(Default)]
struct Tally {
    seen: usize,
    replied: usize,
}

fn write_header(reply: &mut ReplyWriter<'_>, cursor: Cursor, len: usize) {
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(cursor.0));
    reply.array(len);
}

pub(super) fn keys(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (cursor, scan) = (cursor(args[0])?, Scan::parse(&args[1..], Subject::Keys)?);
    let (database, now, mut due) = (
        cx.keys.database(cx.keys.selected()),
        cx.keys.now(),
        Vec::new(),
    );
    let slot = scan
        .pattern
        .filter(|_| cx.config.cluster.is_enabled)
        .and_then(Slot::of_pattern);
    scan.run(&mut *cx.reply, cursor, |cursor, reply, tally| {
        let visit = |entry: Entry<'_>| {
            tally.seen += 1;
            let is_of_type =
                |name: &[u8]| name.eq_ignore_ascii_case(entry.value().type_name().as_bytes());
            if entry.is_gone(now) {
                due.push(entry.key().to_vec());
            } else if scan.matches(entry.key()) && scan.type_name.is_none_or(is_of_type) {
                reply.bulk(entry.key());
                tally.replied += 1;
            }
        };
        match slot {
            Some(slot) => database.scan_slot(slot, cursor, visit),
            None => database.scan(cursor, visit),
        }
    });
    due.iter()
        .for_each(|key| cx.keys.expire_if_needed(cx.keys.selected(), key));
    Ok(())
}

pub(super) fn rows<C: Collection>(
    cx: &mut Context<'_, '_>,
    args: Args<'_>,
    subject: Subject,
) -> Outcome {
    let cursor = cursor(args[1])?;
    let Some(rows) = C::read(cx.keys, args[0])? else {
        write_header(&mut *cx.reply, Cursor::START, 0);
        return Ok(());
    };
    let scan = Scan::parse(&args[2..], subject)?;
    scan.run(&mut *cx.reply, cursor, |cursor, reply, tally| {
        rows.scan_rows(cursor, &mut |row| {
            tally.seen += 1;
            if row.name().with_bytes(|name| scan.matches(name)) {
                reply.item(row.name());
                tally.replied += 1;
                match row {
                    Row::Field(_, value) if scan.has_values => reply.item(value),
                    Row::Scored(_, score) => reply.bulk(DoubleText::new(score).as_bytes()),
                    _ => return,
                }
                tally.replied += 1;
            }
        })
    });
    Ok(())
}
