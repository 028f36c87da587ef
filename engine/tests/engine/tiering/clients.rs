//! Who waits for a cold value.

use mortise_engine::disk::{ReadFaults, SimulatedDisk};
use mortise_engine::{SessionId, SessionState, Turn};
use mortise_persistence::resp::Requests;

use super::open;
use crate::{Rig, values};

/// No read in the background ends.
const STALLED: ReadFaults = ReadFaults {
    late: 1,
    failing: 0,
    corrupt: 0,
};

impl Rig {
    /// Gives a session a turn as a front does. Returns its replies, and its state.
    pub(super) fn pipeline(&mut self, session: SessionId, lines: &str) -> (String, SessionState) {
        let mut input = (lines.replace("; ", "\n") + "\n").into_bytes();
        let (mut requests, mut output) = (Requests::default(), Vec::new());
        requests.parse(&mut input, usize::MAX).unwrap();
        let mut turns = [Turn::new(
            session,
            &input,
            &requests,
            0,
            &mut output,
            usize::MAX,
        )];
        self.engine.reception().serve(&mut turns, &mut ());
        let state = turns[0].state();
        (values(&output), state)
    }

    /// The sessions that are told to go on.
    pub(super) fn resumed(&mut self) -> Vec<SessionId> {
        let mut resumed = Vec::new();
        self.engine.tick(&mut ());
        self.engine.reception().deliver(|delivery| {
            resumed.extend((delivery.state == SessionState::Ready).then_some(delivery.session));
        });
        resumed
    }
}

#[test]
fn a_cold_read_holds_up_only_its_client_and_all_reads_of_a_pipeline_start_at_once() {
    for (lines, replies) in [
        ("GET a; SET b new; GET b; GET c", r#""1" +OK "new" "3""#),
        ("MGET a missing b c", r#"["1", nil, "2", "3"]"#),
        (
            "MULTI; INCR a; GET c; EXEC",
            r#"+OK +QUEUED +QUEUED [2, "3"]"#,
        ),
        #[cfg(feature = "scripting")]
        (
            "EVAL return(redis.call(ARGV[1],KEYS[2])) 2 a c GET",
            r#""3""#,
        ),
    ] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(&disk, &[]);
        let [slow, other] = rig.sessions();
        rig.run_all("MSET a 1 b 2 c 3; DEBUG DEMOTE");
        disk.fail_reads(STALLED);
        assert_eq!(
            rig.pipeline(slow, lines),
            (String::new(), SessionState::Held)
        );
        assert_eq!(
            rig.pipeline(other, "SET hot 1; EXISTS a; GET hot").0,
            r#"+OK 1 "1""#
        );
        assert_eq!(
            (rig.resumed(), rig.number("tiering_waiting_clients")),
            (Vec::new(), 1)
        );
        disk.heal();
        assert_eq!(rig.resumed(), [slow]);
        // All has been read by now.
        disk.fail_reads(super::NO_READS);
        assert_eq!(
            rig.pipeline(slow, lines),
            (replies.into(), SessionState::Ready)
        );
        assert_eq!(rig.number("tiering_buffer_bytes"), 0);
    }
}

#[test]
fn a_client_that_has_waited_sees_what_others_have_done_meanwhile() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    let [slow] = rig.sessions();
    rig.run_all("MSET a 1 b 2 c 3; SET d 4 PX 10; DEBUG DEMOTE");
    disk.fail_reads(STALLED);
    assert_eq!(rig.pipeline(slow, "MGET a b c d").1, SessionState::Held);
    rig.run_all("SET a new; RENAME c b; DEBUG DEMOTE");
    rig.advance(11);
    disk.heal();
    assert_eq!(rig.resumed(), [slow]);
    assert_eq!(
        rig.pipeline(slow, "MGET a b c d").0,
        r#"["new", "3", nil, nil]"#
    );
}

#[test]
fn a_client_that_leaves_lets_go_of_its_reads() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    let [slow] = rig.sessions();
    rig.run_all("SET a 1; DEBUG DEMOTE");
    disk.fail_reads(STALLED);
    rig.pipeline(slow, "GET a");
    assert_ne!(rig.number("tiering_buffer_bytes"), 0);
    rig.engine.close_session(slow);
    assert_eq!(
        [
            rig.number("tiering_buffer_bytes"),
            rig.number("tiering_waiting_clients")
        ],
        [0, 0]
    );
}

#[test]
fn a_key_that_the_acl_hides_is_not_read() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    let [guest] = rig.sessions();
    rig.run_all("SET secret 1; DEBUG DEMOTE; ACL SETUSER guest on nopass +@all ~public");
    rig.call(guest, "AUTH guest any");
    disk.fail_reads(STALLED);
    assert!(rig.pipeline(guest, "GET secret").0.starts_with("-NOPERM"));
}

#[test]
fn a_blocked_client_is_served_from_a_cold_value_and_into_one() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    let [waiter] = rig.sessions();
    rig.call(waiter, "BLMOVE jobs done LEFT RIGHT 0");
    rig.run_all("RPUSH done first; RPUSH staged second; DEBUG DEMOTE; RENAME staged jobs");
    assert_eq!(rig.news(), [format!("{}: \"second\"", waiter.number())]);
    assert_eq!(rig.run("LRANGE done 0 -1"), r#"["first", "second"]"#);
}

#[test]
fn all_reads_of_a_transaction_that_comes_in_parts_hold_up_only_its_client() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    let [slow] = rig.sessions();
    rig.run_all("SELECT 1; SET a 1; DEBUG DEMOTE");
    rig.call(slow, "MULTI");
    rig.call(slow, "SELECT 1");
    disk.fail_reads(STALLED);
    assert_eq!(
        rig.pipeline(slow, "GET a; EXEC"),
        ("+QUEUED".into(), SessionState::Held)
    );
    disk.heal();
    assert_eq!(rig.resumed(), [slow]);
    assert_eq!(rig.pipeline(slow, "EXEC").0, r#"[+OK, "1"]"#);
}
