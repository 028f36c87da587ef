//! Holds a codec to the contract of [`Codec`].

use super::freed_by;
use crate::codec::{Codec, LONGEST_BLOCK, Scheme};
use crate::memory::allocation_size;
use crate::parameter::Parameters;
use crate::random::Rng;

fn record(rng: &mut Rng) -> Vec<u8> {
    let state = ["open", "paid", "sent", "ünknown"][rng.below(4)];
    let (id, total) = (rng.below(1_000_000), rng.below(5000));
    format!(r#"{{"order":{id},"state":"{state}","total_cents":{total},"gift":false}}"#).into()
}

fn noise(rng: &mut Rng) -> Vec<u8> {
    let most = [3, 40, LONGEST_BLOCK][rng.below(3)];
    (0..=rng.below(most)).map(|_| rng.bits() as u8).collect()
}

fn run(rng: &mut Rng) -> Vec<u8> {
    vec![[0, b'x', 0xff][rng.below(3)]; [1, 16, 17, LONGEST_BLOCK][rng.below(4)]]
}

/// Returns the length of the encoded form.
fn check_value(codec: &dyn Codec, plain: &[u8]) -> usize {
    const EARLIER: &[u8] = b"earlier";
    let mut output = EARLIER.to_vec();
    codec.encode(plain, &mut output);
    expect!(
        "what was in the output before encode",
        output.get(..EARLIER.len()),
        Some(EARLIER)
    );
    let encoded = output.split_off(EARLIER.len());
    codec.decode(&encoded, plain.len(), &mut output);
    expect!(
        "the output after decode",
        output.escape_ascii().to_string(),
        [EARLIER, plain].concat().escape_ascii().to_string()
    );
    encoded.len()
}

fn check_memory(codec: Box<dyn Codec>) {
    let claimed = codec.heap_bytes() + allocation_size(size_of_val(&*codec));
    let allocated = freed_by(codec);
    assert!(
        claimed >= allocated,
        "heap_bytes with the model itself: expected at least {allocated}, and saw {claimed}"
    );
}

/// Panics unless a codec gives back any value, whatever it was trained on, and shrinks records that are like its samples.
pub fn check_codec(scheme: Scheme, parameters: &Parameters) {
    let name = scheme.name();
    let kinds: [fn(&mut Rng) -> Vec<u8>; 3] = [record, noise, run];
    let mut rng = Rng::new(1);
    for (index, kind) in kinds.into_iter().enumerate() {
        for count in [1, 3, if index == 0 { 1000 } else { 40 }] {
            let samples: Vec<_> = (0..count).map(|_| kind(&mut rng)).collect();
            let samples: Vec<_> = samples.iter().map(Vec::as_slice).collect();
            let codec = scheme.train(&samples, parameters);
            if count == 1000 {
                let plain = record(&mut rng);
                let len = codec.as_deref().map(|codec| check_value(codec, &plain));
                assert!(
                    len.is_some_and(|len| len < plain.len()),
                    "{name}: a record like its 1,000 samples: expected under {} bytes, and saw {len:?}",
                    plain.len()
                );
            }
            let Some(codec) = codec else { continue };
            for sample in samples.iter().take(10) {
                check_value(&*codec, sample);
            }
            for other in kinds.repeat(12) {
                check_value(&*codec, &other(&mut rng));
            }
            check_memory(codec);
        }
    }
}

/// The first byte chooses the parameters, and the second separates the values. The codec is trained on every other one.
pub fn check_codec_script(scheme: Scheme, script: &[u8]) {
    let [seed, separator, text @ ..] = script else {
        return;
    };
    let parameters = Parameters::drawn(scheme.parameters(), &mut Rng::new((*seed).into()));
    let values = text.split(|byte| byte == separator);
    let values: Vec<_> = values
        .flat_map(|value| value.chunks(LONGEST_BLOCK))
        .collect();
    let samples: Vec<_> = values.iter().copied().step_by(2).collect();
    if samples.is_empty() {
        return;
    }
    if let Some(codec) = scheme.train(&samples, &parameters) {
        for value in values {
            check_value(&*codec, value);
        }
        check_memory(codec);
    }
}
