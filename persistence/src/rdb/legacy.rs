//! The packed forms that files hold besides listpacks.

use mortise_encodings::{Corrupt, Item};

use super::input::Input;

const END: u8 = 0xff;
/// A length of one byte is below this, and a longer one follows it.
const LONG: u8 = 0xfe;

fn short_or_long(input: &mut Input<'_>) -> Result<usize, Corrupt> {
    Ok(match input.byte()? {
        LONG => u32::from_le_bytes(input.array()?) as usize,
        short => short.into(),
    })
}

/// `| bytes: u32 | last entry: u32 | count: u16 | entry ... | ff |`. An entry is the size of the one before it,
/// a marker, and its item.
pub(super) fn ziplist(bytes: &[u8]) -> Result<Vec<Item<'_>>, Corrupt> {
    let mut input = Input(bytes);
    let (size, _, count) = (
        u32::from_le_bytes(input.array()?),
        input.take(4)?,
        u16::from_le_bytes(input.array()?),
    );
    let (mut items, mut previous) = (Vec::new(), 0);
    while input.0 != [END] {
        let before = input.0.len();
        Corrupt::unless(
            short_or_long(&mut input)? == previous,
            "a ziplist's entries do not follow each other",
        )?;
        items.push(match input.0.first() {
            Some(0..=0x80) => input
                .len()
                .and_then(|len| input.take(len as usize))
                .map(Item::Bytes)?,
            _ => Item::Int(match input.byte()? {
                0xfe => input.int(1)?,
                0xc0 => input.int(2)?,
                0xf0 => input.int(3)?,
                0xd0 => input.int(4)?,
                0xe0 => input.int(8)?,
                small @ 0xf1..=0xfd => (small - 0xf1).into(),
                _ => return Err(Corrupt::new("a ziplist's entry is of no known kind")),
            }),
        });
        previous = before - input.0.len();
    }
    let is_counted = count == u16::MAX || usize::from(count) == items.len();
    Corrupt::unless(
        size as usize == bytes.len() && is_counted,
        "a ziplist's header is wrong",
    )
    .map(|()| items)
}

/// `| count | field length | field | value length | spare | value | spare bytes | ... | ff |`
pub(super) fn zipmap(bytes: &[u8]) -> Result<Vec<Item<'_>>, Corrupt> {
    let (mut input, mut items) = (Input(bytes), Vec::new());
    let count = input.byte()?;
    while input.0 != [END] {
        let field = short_or_long(&mut input).and_then(|len| input.take(len))?;
        let (len, spare) = (short_or_long(&mut input)?, input.byte()?);
        items.extend([field, input.take(len)?].map(Item::Bytes));
        input.take(spare.into())?;
    }
    Corrupt::unless(
        count >= LONG || usize::from(count) * 2 == items.len(),
        "a zipmap's count is wrong",
    )
    .map(|()| items)
}

/// `| width: u32 | count: u32 | integers, rising |`
pub(super) fn intset(bytes: &[u8]) -> Result<Vec<Item<'_>>, Corrupt> {
    let mut input = Input(bytes);
    let (width, count) = (
        u32::from_le_bytes(input.array()?) as usize,
        u32::from_le_bytes(input.array()?) as usize,
    );
    Corrupt::unless(
        matches!(width, 2 | 4 | 8) && width * count == input.0.len(),
        "an intset's header is wrong",
    )?;
    (0..count)
        .map(|_| input.int(width).map(Item::Int))
        .collect()
}
