use std::collections::{BTreeMap, HashMap};

use mortise_encodings::Rng;

use super::*;

/// So many names, among which some pairs share a fingerprint.
fn names(count: usize, encodings: &Encodings) -> Vec<Vec<u8>> {
    let expiries = Expiries::new(encodings.settings.seed);
    let mut seen = HashMap::new();
    let mut names = Vec::new();
    for name in (0..).map(|number| format!("field:{number}").into_bytes()) {
        if let Some(other) = seen.insert(expiries.fingerprint(&name), name.clone()) {
            names.extend([other, name]);
        }
        if names.len() == 6 {
            break;
        }
    }
    names.extend((6..count).map(|number| number.to_string().into_bytes()));
    names
}

fn follow_model(encodings: &Encodings, names: &[Vec<u8>], steps: usize) {
    let mut timed = TimedHash::new(Hash::new(1, encodings), encodings);
    let mut model = BTreeMap::<&[u8], Option<UnixMillis>>::new();
    let mut rng = Rng::new(7);
    for now in (0..steps as i64).map(UnixMillis) {
        let among = [6, names.len()][rng.below(8).min(1)];
        let field = &names[rng.below(among)][..];
        let before = model.get(field).copied();
        assert_eq!(timed.expires_at(field), before.flatten());
        match rng.below(16) {
            0 => assert_eq!(timed.remove(field), model.remove(field).is_some()),
            1 => {
                assert_eq!(timed.clear_expiry(field), before.flatten().is_some());
                model.entry(field).and_modify(|time| *time = None);
            }
            2 => {
                let expired: Vec<_> = model
                    .extract_if(.., |_, time| time.is_some_and(|time| time.has_passed(now)))
                    .map(|(field, _)| field)
                    .collect();
                assert_eq!(timed.remove_expired(now, usize::MAX), expired);
            }
            3..10 if before.is_some() => {
                let time = UnixMillis(now.0 + rng.below(10 * among) as i64);
                timed.set_expiries([(field, time)], encodings);
                model.insert(field, Some(time));
            }
            _ => {
                assert_eq!(timed.insert(field, b"value", encodings), before.is_none());
                model.entry(field).or_default();
            }
        }
        assert_eq!(timed.hash.len(), model.len());
    }
    let earliest = model.values().flatten().min();
    assert_eq!(timed.earliest(), *earliest.unwrap_or(&UnixMillis::NEVER));
    assert_eq!(timed.expiries().len(), model.values().flatten().count());
}

#[test]
fn fields_that_share_a_fingerprint_keep_their_own_times() {
    let mut encodings = Encodings::default();
    let names = names(1500, &encodings);
    follow_model(&encodings, &names[..10], 3000);
    for large in ["packed", "segmented", "chained"] {
        encodings.hash.choose_large(large).unwrap();
        follow_model(&encodings, &names, 12_000);
    }
    // This one outgrows what can be searched in a pass, and has no scan.
    encodings.settings.hash_listpack.entries = 2000;
    follow_model(&encodings, &names[..900], 6000);
}

#[test]
fn an_expiry_time_takes_about_ten_bytes_however_long_the_name_is() {
    let mut encodings = Encodings::default();
    encodings.settings.hash_listpack.entries = 512;
    let fields: Vec<_> = (0..300).map(|number| format!("{number:x>60}")).collect();
    let mut timed = TimedHash::new(Hash::new(1, &encodings), &encodings);
    for field in &fields {
        timed.insert(field.as_bytes(), b"1", &encodings);
    }
    let before = timed.memory();
    let times = fields.iter().map(|field| (field.as_bytes(), UnixMillis(1)));
    timed.set_expiries(times, &encodings);
    assert_eq!(timed.memory() - before, 3072);
}
