use super::*;
use crate::random::Rng;

fn of(items: &[Item<'_>]) -> Listpack {
    let mut listpack = Listpack::default();
    items.iter().for_each(|&item| listpack.push(item));
    listpack
}

#[test]
fn the_bytes_are_those_of_the_specification() {
    let listpack = of(&[
        Item::Bytes(b"hi"),
        Item::Int(5),
        Item::Int(-1),
        Item::Int(70_000),
    ]);
    assert_eq!(
        listpack.as_bytes(),
        b"\x15\0\0\0\x04\0\x82hi\x03\x05\x01\xdf\xff\x02\xf2\x70\x11\x01\x04\xff"
    );
}

#[test]
fn items_at_every_boundary_read_back_both_ways() {
    let text = vec![b'x'; 16_400];
    let mut items: Vec<_> = (0..63)
        .flat_map(|bits| [1 << bits, (1 << bits) - 1])
        .flat_map(|n| [n, !n])
        .map(Item::Int)
        .collect();
    items.extend([i64::MAX, i64::MIN].map(Item::Int));
    items.extend(
        [0, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378, 16_379]
            .map(|len| Item::Bytes(&text[..len])),
    );
    let listpack = Listpack::from_bytes(of(&items).as_bytes()).unwrap();
    assert!(listpack.iter().eq(items.iter().copied()));
    assert!(listpack.iter().rev().eq(items.iter().rev().copied()));
}

#[test]
fn more_items_than_the_header_can_count_are_counted() {
    let mut listpack = of(&vec![Item::Int(1); 65_540]);
    assert_eq!(listpack.len(), 65_540);
    listpack.remove(Listpack::FIRST, 10);
    assert_eq!(listpack.stated_count(), 65_530);
}

#[test]
fn damaged_bytes_are_refused_or_are_still_sound() {
    let sound = of(&[
        Item::Bytes(&[b'x'; 200]),
        Item::Int(1 << 40),
        Item::Bytes(b"abc"),
        Item::Int(-9),
    ]);
    let mut rng = Rng::new(3);
    for len in 0..sound.as_bytes().len() {
        assert!(Listpack::from_bytes(&sound.as_bytes()[..len]).is_err());
    }
    for _ in 0..20_000 {
        let mut bytes = sound.as_bytes().to_vec();
        let position = rng.below(bytes.len());
        bytes[position] = rng.bits() as u8;
        if let Ok(listpack) = Listpack::from_bytes(&bytes) {
            assert_eq!(
                (listpack.iter().count(), listpack.iter().rev().count()),
                (4, 4)
            );
        }
    }
}

#[test]
fn a_trailer_at_a_boundary_is_read_in_both_forms_and_written_in_the_new_one() {
    let sizes = [
        16_383,
        16_384,
        2_097_151,
        2_097_152,
        268_435_455,
        268_435_456,
    ];
    assert_eq!(
        sizes.map(|len| entry::with_trailer(len) - len),
        [2, 3, 3, 4, 4, 5]
    );
    for (len, new, old) in [
        (16_383, &b"\x7f\xff"[..], &b"\0\xff\xff"[..]),
        (2_097_151, b"\x7f\xff\xff", b"\0\xff\xff\xff"),
    ] {
        let text = vec![b'x'; len - 5];
        let stored = |trailer: &[u8]| {
            let entry = [
                &[0xf0],
                &(text.len() as u32).to_le_bytes()[..],
                &text,
                trailer,
            ]
            .concat();
            let body = [&[3, 0], &entry[..], &[7, 1], &entry, &[END]].concat();
            [&(body.len() as u32 + 4).to_le_bytes()[..], &body].concat()
        };
        let written = of(&[Item::Bytes(&text), Item::Int(7), Item::Bytes(&text)]);
        assert!(written.as_bytes() == stored(new) && written.has_boundary_entry());
        for trailer in [new, old] {
            assert!(
                Listpack::from_bytes(&stored(trailer)).unwrap().as_bytes() == written.as_bytes()
            );
        }
        assert!(
            !of(&[
                Item::Bytes(&text[1..]),
                Item::Bytes(&[&text[..], b"x"].concat())
            ])
            .has_boundary_entry()
        );
    }
}
