use mortise_engine::{Config, Engine, SessionState, Turn};
use mortise_persistence::resp::Requests;

use crate::{Rig, values};

#[test]
fn each_session_has_its_own_database_and_protocol() {
    let mut rig = Rig::new();
    let (one, other) = (rig.engine.open_session(), rig.engine.open_session());
    rig.call(one, "SELECT 3");
    assert!(
        rig.call(one, "HELLO 3")
            .starts_with(r#"{"server": "redis", "version": "8.8.0", "proto": 3"#)
    );
    rig.call(one, "HSET h f v");
    assert_eq!(
        [rig.call(one, "HGETALL h"), rig.call(other, "HGETALL h")],
        [r#"{"f": "v"}"#, "[]"]
    );
}

#[test]
fn a_closed_session_is_not_mistaken_for_the_one_in_its_place() {
    let mut rig = Rig::new();
    let closed = rig.engine.open_session();
    rig.engine.close_session(closed);
    let open = rig.engine.open_session();
    rig.engine.close_session(closed);
    assert_eq!(open.index(), closed.index());
    assert_eq!(
        [rig.call(closed, "PING"), rig.call(open, "PING")],
        ["", "+PONG"]
    );
}

#[test]
fn a_turn_ends_at_its_budget_or_when_its_session_closes_and_the_others_go_on() {
    let mut rig = Rig::new();
    let mut inputs = [
        "INCR a\r\n".repeat(100),
        "PING\r\nQUIT\r\nINCR a\r\n".into(),
        "INCR b\r\n".repeat(100),
    ]
    .map(String::into_bytes);
    let requests = inputs.each_mut().map(|input| {
        let mut requests = Requests::default();
        requests.parse(input, 1024).unwrap();
        requests
    });
    let mut outputs = [const { Vec::new() }; 3];
    let mut turns: Vec<_> = (outputs.iter_mut().zip([10, 1000, 1000]).enumerate())
        .map(|(n, (output, budget))| {
            Turn::new(
                rig.engine.open_session(),
                &inputs[n],
                &requests[n],
                0,
                output,
                budget,
            )
        })
        .collect();
    rig.engine.reception().serve(&mut turns, &mut ());
    let outcomes: Vec<_> = turns
        .iter()
        .map(|turn| (turn.next_request(), turn.state()))
        .collect();
    assert_eq!(
        outcomes,
        [
            (3, SessionState::Ready),
            (2, SessionState::Closing),
            (100, SessionState::Ready)
        ]
    );
    assert_eq!(
        [values(&outputs[0]), values(&outputs[1])],
        ["1 2 3", "+PONG +OK"]
    );
    assert_eq!(rig.run("MGET a b"), r#"["3", "100"]"#);
}

#[test]
fn directives_choose_the_encodings() {
    let mut config = Config::default();
    config.set("HASH-ENCODING", "Chained").unwrap();
    config.set("hash-small-encodings", "").unwrap();
    let mut rig = Rig {
        engine: Engine::builder().config(config).build().unwrap(),
        ..Rig::new()
    };
    rig.run("HSET h f v");
    assert_eq!(
        [rig.run("OBJECT ENCODING h"), rig.info("hash_encodings")],
        [r#""hashtable""#, "chained"]
    );
}

#[test]
fn features_choose_the_default_encodings() {
    let large = match () {
        () if cfg!(feature = "set-roaring") => "roaring",
        () if cfg!(feature = "set-packed") => "packed",
        () if cfg!(feature = "set-segmented") => "segmented",
        () if cfg!(any(feature = "set-chained", feature = "classic")) => "chained",
        () => "roaring",
    };
    let small = if cfg!(feature = "no-listpack") {
        "intset"
    } else {
        "intset,listpack"
    };
    let mut rig = Rig {
        engine: Engine::builder().build().unwrap(),
        ..Rig::new()
    };
    assert_eq!(rig.info("set_encodings"), format!("{small},{large}"));
}
