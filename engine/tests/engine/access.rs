//! Users and their permissions.

use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Config, Engine, SessionId};

use crate::Rig;

const NO_KEY: &str = "-NOPERM No permissions to access a key";

/// A rig, and a session of the user `u`, who has these rules.
fn with_user(rules: &str) -> (Rig, SessionId) {
    let mut rig = Rig::new();
    rig.run_all(&format!("ACL SETUSER u on >secret {rules}"));
    let [session] = rig.sessions();
    assert_eq!(rig.call(session, "AUTH u secret"), "+OK");
    (rig, session)
}

fn is_denied(rig: &mut Rig, session: SessionId, line: &str) -> bool {
    rig.call(session, line).starts_with("-NOPERM")
}

#[test]
fn an_unauthenticated_client_can_only_log_in_and_reset_makes_one_again() {
    let mut rig = Rig::open(&SimulatedDisk::new(0), &[("requirepass", "secret")]).unwrap();
    let [session] = rig.sessions();
    for (line, start) in [
        ("GET a", "-NOAUTH"),
        ("MULTI", "-NOAUTH"),
        ("HELLO 3", "-NOAUTH"),
        ("AUTH secre", "-WRONGPASS"),
        ("AUTH nobody secret", "-WRONGPASS"),
        ("AUTH secret", "+OK"),
        ("DBSIZE", "0"),
        ("RESET", "+RESET"),
        ("DBSIZE", "-NOAUTH"),
        ("HELLO 2 AUTH default secret", "["),
        ("ACL WHOAMI", "\"default\""),
    ] {
        let reply = rig.call(session, line);
        assert!(reply.starts_with(start), "{line}: {reply}");
    }
}

#[test]
fn a_key_needs_the_rights_that_the_call_uses() {
    let (mut rig, session) = with_user("+@all %R~r* %W~w* ~b*");
    for line in [
        "GET r",
        "SET w 1",
        "STRLEN w",
        "SET b 1 GET",
        "BITFIELD r GET u8 0",
        "COPY r w",
        "DEL w",
    ] {
        assert!(!is_denied(&mut rig, session, line), "{line}");
    }
    for line in [
        "GET w",
        "SET r 1",
        "SET w 1 GET",
        "SET w 1 IFEQ 1",
        "BITFIELD r SET u8 0 1",
        "COPY w b",
        "LPOP w",
        "EXISTS x",
    ] {
        assert_eq!(rig.call(session, line), NO_KEY, "{line}");
    }
}

#[test]
fn no_option_s_value_passes_for_the_keyword_before_a_key() {
    let (mut rig, session) = with_user("+@all %R~* ~ok* ~streams ~store");
    for line in [
        "SORT ok STORE ok2 STORE secret",
        "SORT ok BY store STORE secret",
        "GEORADIUS ok 0 0 1 m STORE ok2 STORE secret",
        "MIGRATE 127.0.0.1 1  0 1 AUTH keys KEYS secret",
    ] {
        assert_eq!(rig.call(session, line), NO_KEY, "{line}");
    }
    let keys = rig.run("COMMAND GETKEYS XREADGROUP NOACK GROUP g streams STREAMS secret >");
    assert_eq!(keys, r#"["secret"]"#);
    rig.run_all("ACL SETUSER u resetkeys ~ok*");
    assert!(
        rig.call(session, "SORT ok GET secret*")
            .starts_with("-ERR GET option of SORT denied")
    );
}

#[test]
fn one_selector_must_allow_the_whole_call() {
    let (mut rig, session) = with_user("+mget ~a (+mget +select|1 ~b) +client|id");
    let denied = [
        "MGET a",
        "MGET b",
        "MGET a b",
        "SELECT 1",
        "SELECT 2",
        "CLIENT ID",
        "CLIENT LIST",
    ];
    let denied = denied.map(|line| is_denied(&mut rig, session, line));
    assert_eq!(denied, [false, false, true, false, true, false, true]);
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn scripts_transactions_and_waits_are_checked_when_they_run() {
    let (mut rig, session) = with_user("+@all ~a");
    assert!(
        rig.call(session, "EVAL return(redis.call('GET','b')) 0")
            .starts_with("-ERR ACL failure in script")
    );
    assert_eq!(
        rig.call(
            session,
            "EVAL return(redis.acl_check_cmd('GET','b')and(1)or(0)) 0"
        ),
        "0"
    );
    rig.call(session, "MULTI");
    rig.call(session, "SET a 1");
    rig.run_all("ACL SETUSER u -set");
    assert!(
        rig.call(session, "EXEC")
            .starts_with("[-NOPERM ACLs rules changed")
    );
    rig.call(session, "BLPOP a 0");
    rig.run_all("ACL SETUSER u resetkeys; RPUSH a job");
    assert_eq!(
        (rig.news().concat().ends_with(NO_KEY), rig.run("LLEN a")),
        (true, "1".into())
    );
    let log = rig.run("ACL LOG");
    assert!(
        ["\"lua\"", "\"multi\"", "\"toplevel\""]
            .iter()
            .all(|context| log.contains(context)),
        "{log}"
    );
}

#[test]
fn a_session_ends_with_its_user_or_with_a_channel_that_it_listens_to() {
    for change in ["ACL DELUSER u", "ACL SETUSER u resetchannels &other"] {
        let (mut rig, session) = with_user("+@all &news.*");
        assert!(
            is_denied(&mut rig, session, "PSUBSCRIBE news.a*")
                && !is_denied(&mut rig, session, "SUBSCRIBE news.a")
        );
        rig.run_all("ACL SETUSER u &more");
        assert_eq!(rig.run("PUBLISH news.a x"), "1");
        rig.run_all(change);
        assert_eq!(
            (rig.run("PUBLISH news.a x"), rig.info("connected_clients")),
            ("0".into(), "1".into())
        );
    }
}

#[test]
fn a_faulty_rule_changes_nothing() {
    let (mut rig, _) = with_user("+get");
    let before = rig.run("ACL LIST");
    for rule in [
        "+nothing",
        "%X~a",
        "(+get",
        "(on)",
        "#abc",
        "<other",
        "~a\nuser",
        "+select|a\nb",
        "(~a))",
    ] {
        assert!(
            rig.run(&format!("ACL SETUSER u +set {rule}"))
                .starts_with("-ERR"),
            "{rule}"
        );
    }
    assert_eq!(rig.run("ACL LIST"), before);
}

#[test]
fn a_file_gives_back_the_users_that_were_saved_and_a_faulty_one_changes_none() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}# Ours\r\n\r\nUSER a\ton >one %R~x* &c +@read -get (+set ~y)\r\n",
    )
    .unwrap();
    let mut rig = Rig::open(
        &SimulatedDisk::new(0),
        &[("aclfile", file.path().to_str().unwrap())],
    )
    .unwrap();
    rig.run_all("ACL SETUSER b on nopass %R~* %W~* +config -config|set; ACL SAVE");
    let users = rig.run("ACL LIST");
    assert!(
        users.contains("%R~x* resetchannels &c -@all +@read -get (~y resetchannels -@all +set)"),
        "{users}"
    );
    rig.run_all("ACL DELUSER a b; ACL LOAD");
    assert_eq!(rig.run("ACL LIST"), users);
    std::fs::write(&file, "user c on\nuser d hunter2\n").unwrap();
    let refusal = rig.run("ACL LOAD");
    assert!(
        refusal.contains(":2: Syntax error") && !refusal.contains("hunter2"),
        "{refusal}"
    );
    assert_eq!(rig.run("ACL LIST"), users);
}

#[test]
fn a_renamed_command_is_known_to_clients_and_scripts_by_its_new_name_only() {
    let mut config = Config::default();
    for names in [
        ["GET", "fetch"],
        ["keys", ""],
        ["incr", "more"],
        ["MODULE", ""],
    ] {
        config
            .apply("rename-command", &names.map(Vec::from))
            .unwrap();
    }
    assert!(
        config
            .apply("rename-command", &["set", "FETCH"].map(Vec::from))
            .is_err()
    );
    let mut engine = Engine::builder().config(config).build().unwrap();
    engine.record_effects(true);
    _ = engine.execute(&["MORE", "n"]);
    assert!(engine.take_effects().ends_with(b"incr\r\n$1\r\nn\r\n"));
    let mut is_known = |words: &[&str]| !engine.execute(words).to_string().starts_with("-ERR");
    assert!(
        is_known(&["FETCH", "a"])
            && !is_known(&["GET", "a"])
            && !is_known(&["KEYS", "*"])
            && !is_known(&["", "*"])
    );
    assert!(!is_known(&["EVAL", "return redis.call('GET', 'a')", "0"]));
}

fn open_with_users(text: &[u8]) -> Result<Rig, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Rig::open(
        &SimulatedDisk::new(0),
        &[("aclfile", file.path().to_str().unwrap())],
    )
    .map_err(|error| error.to_string())
}

#[test]
fn no_line_end_hides_a_user_and_no_refusal_shows_a_password() {
    for end in ["\n", "\r\n", "\r", "\r\r\n", "\n\u{feff}"] {
        let mut rig = open_with_users(["# Ours", "user a", "user b"].join(end).as_bytes()).unwrap();
        assert_eq!(rig.run("ACL USERS"), r#"["a", "b", "default"]"#, "{end:?}");
        for rule in ["(+get >hunter2)", "(>hunter2", "+get>hunter2"] {
            let refusal = open_with_users(format!("# Ours{end}user a {rule}").as_bytes())
                .err()
                .unwrap();
            assert!(
                refusal.contains(":2: ") && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
    }
    let utf16: Vec<u8> = "\u{feff}user a\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(
        open_with_users(&utf16).unwrap().run("ACL USERS"),
        r#"["a", "default"]"#
    );
}

#[test]
fn rules_may_name_the_commands_that_only_redis_has() {
    let rules = "-@all +get -module -cluster +cluster|slots +vadd";
    let (mut rig, session) = with_user(&format!("~* {rules}"));
    assert!(rig.run("ACL LIST").contains(rules));
    assert_eq!(
        ["GET a", "SET a 1"].map(|line| is_denied(&mut rig, session, line)),
        [false, true]
    );
    assert!(
        rig.run("ACL SETUSER u -clusters")
            .contains("Unknown command")
    );
}

#[test]
fn a_command_that_another_quotes_keeps_its_password_out_of_the_slow_log() {
    let mut rig = Rig::open(&SimulatedDisk::new(0), &[("slowlog-log-slower-than", "0")]).unwrap();
    for quoting in [
        "ACL DRYRUN default",
        "COMMAND GETKEYS",
        "COMMAND GETKEYSANDFLAGS",
        "ACL DRYRUN default COMMAND GETKEYS",
    ] {
        for quoted in [
            "AUTH hunter2",
            "CONFIG SET requirepass hunter2",
            "MIGRATE 127.0.0.1 1 k 0 1 AUTH hunter2",
            "RENAMED hunter2",
        ] {
            rig.run(&format!("{quoting} {quoted}"));
        }
    }
    rig.run("COMMAND GETKEYS GET plain");
    let logged = rig.run("SLOWLOG GET -1");
    assert!(
        !logged.contains("hunter2") && logged.contains("MIGRATE") && logged.contains("plain"),
        "{logged}"
    );
}
