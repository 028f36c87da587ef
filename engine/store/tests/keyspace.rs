//! The keyspace through its public interface, without a server.

use mortise_encodings::{Encodings, Rng};
use mortise_store::eviction::{Choice, POLICIES, Tuning};
use mortise_store::{Attempt, Error, Hasher, Keyspace, Sweep, UnixMillis};

fn policy(name: &str) -> Choice {
    Choice::parse(name, POLICIES).expect("the policy is built in")
}

fn keyspace(policy_name: &str) -> Keyspace {
    let mut keys = Keyspace::new(2, Hasher::default(), policy(policy_name), Rng::new(1));
    keys.set_now(UnixMillis(1_000));
    keys
}

fn get(keys: &mut Keyspace, name: &[u8]) -> Option<Vec<u8>> {
    let string = keys.string(name).expect("the key is a string")?;
    Some(string.to_bytes().into_owned())
}

fn len(keys: &Keyspace) -> usize {
    keys.database(keys.selected()).len()
}

/// Adds 1,000 keys. Every other one expires at 2,000.
fn fill(keys: &mut Keyspace) {
    for number in 0..1000 {
        let expires_at = (number % 2 == 0).then_some(UnixMillis(2_000));
        keys.write(format!("key:{number}").as_bytes())
            .set_string(b"value", expires_at);
    }
}

#[test]
fn an_open_key_can_be_removed_and_written_again() {
    let mut keys = keyspace("noeviction");
    let mut key = keys.write(b"key");
    key.set_string(b"first", None);
    assert!(key.remove());
    assert!(!key.remove());
    assert!(key.value().is_none());
    key.set_string(&[b'x'; 1000], None);
    key.set_expiry(Some(UnixMillis(5_000)));
    assert_eq!(key.expires_at(), Some(UnixMillis(5_000)));
    drop(key);
    assert_eq!(get(&mut keys, b"key"), Some(vec![b'x'; 1000]));
}

#[test]
fn a_collection_has_a_type_and_is_removed_when_it_is_emptied() -> Result<(), Error> {
    let encodings = Encodings::default();
    let mut keys = keyspace("noeviction");
    keys.write(b"hash")
        .hash_or_create(1, &encodings)?
        .insert(b"field", b"value", &encodings);
    assert!(matches!(keys.string(b"hash"), Err(Error::WrongType)));
    keys.write(b"hash")
        .hash_or_create(1, &encodings)?
        .remove(b"field");
    assert_eq!(len(&keys), 0);
    Ok(())
}

#[test]
fn a_read_removes_an_expired_key_unless_expiry_is_logical() {
    let mut keys = keyspace("noeviction");
    keys.write(b"key")
        .set_string(b"value", Some(UnixMillis(2_000)));
    keys.set_now(UnixMillis(3_000));

    keys.keep_expired_keys(true);
    assert_eq!(get(&mut keys, b"key"), None);
    assert_eq!(len(&keys), 1);

    keys.keep_expired_keys(false);
    assert_eq!(get(&mut keys, b"key"), None);
    assert_eq!(len(&keys), 0);
    assert_eq!(keys.counters().expired, 1);
}

#[test]
fn a_sweep_removes_the_expired_keys_and_no_others() {
    let mut keys = keyspace("noeviction");
    fill(&mut keys);
    keys.set_now(UnixMillis(3_000));
    let mut sweep = Sweep::default();
    while sweep.step(&mut keys) {}
    assert_eq!(len(&keys), 500);
    assert_eq!(keys.database(keys.selected()).volatile_len(), 0);
}

#[test]
fn each_volatile_policy_evicts_exactly_the_keys_with_an_expiry_time() {
    for built_in in POLICIES {
        let mut keys = keyspace("allkeys-sieve");
        fill(&mut keys);
        keys.set_policy(
            policy(&format!("volatile-{}", built_in.name())),
            Tuning::default(),
        );
        while keys.evict() != Attempt::NoneEvictable {}
        assert_eq!(keys.counters().evicted, 500, "{}", built_in.name());
        assert_eq!(keys.counters().evicted_blindly, 0, "{}", built_in.name());
        assert_eq!(keys.database(keys.selected()).volatile_len(), 0);
    }
}

#[test]
fn a_rollback_undoes_writes_and_a_flush() {
    let mut keys = keyspace("noeviction");
    keys.write(b"old").set_string(b"before", None);
    keys.start_undo_log();
    keys.write(b"old").set_string(b"after", None);
    keys.flush(keys.selected(), false);
    keys.write(b"new").set_string(b"value", None);
    keys.roll_back();
    assert_eq!(get(&mut keys, b"old"), Some(b"before".to_vec()));
    assert_eq!(get(&mut keys, b"new"), None);
}
