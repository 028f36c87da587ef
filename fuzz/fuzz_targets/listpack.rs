//! Whatever passes as a listpack reads the same from both ends, and can be added to.
#![no_main]

use mortise_encodings::Item;
use mortise_encodings::listpack::Listpack;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A fuzzer seldom finds the right size by itself.
    let sized = [&(bytes.len() as u32 + 5).to_le_bytes(), bytes, &[0xff]].concat();
    for mut listpack in [bytes, &sized].into_iter().flat_map(Listpack::from_bytes) {
        listpack.push(Item::compact(bytes));
        let items: Vec<_> = listpack.iter().collect();
        assert_eq!(items.len(), listpack.len());
        assert!(listpack.iter().rev().eq(items.into_iter().rev()));
        assert!(Listpack::from_bytes(listpack.as_bytes()).is_ok());
    }
});
