//! Any manifest and any file of commands load or are refused, and what a repair leaves is sound.
#![no_main]

use mortise_persistence::aof::{Manifest, scan};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(manifest) = Manifest::parse(bytes) {
        assert_eq!(
            Manifest::parse(manifest.to_string().as_bytes()),
            Ok(manifest)
        );
    }
    let sound_len = scan(bytes.into(), 0, &mut drop).unwrap().sound_len;
    let repaired = scan(bytes[..sound_len].into(), 0, &mut drop).unwrap();
    assert_eq!((repaired.sound_len, repaired.damage), (sound_len, None));
    mortise_fuzz::check_file(bytes);
});
