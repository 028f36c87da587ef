//! What a script sees of Valkey's API, and what it must not see of the scripts before it.

use mortise_engine::disk::SimulatedDisk;

use crate::Rig;

/// Runs code as a script, or as a function in a library of its own.
fn run(rig: &mut Rig, is_function: bool, code: &str) -> String {
    if !is_function {
        return rig.engine.execute(&["EVAL", code, "0"]).to_string();
    }
    let library =
        format!("#!lua name=library\nserver.register_function('f', function() {code} end)");
    assert_eq!(
        rig.engine
            .execute(&["FUNCTION", "LOAD", "REPLACE", &library])
            .to_string(),
        "\"library\""
    );
    rig.run("FCALL f 0")
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn no_setting_of_cjson_outlasts_its_run() {
    for is_function in [false, true] {
        let mut rig = Rig::new();
        for (setting, value) in [
            ("encode_number_precision", "3"),
            ("encode_max_depth", "1"),
            ("decode_max_depth", "1"),
            ("encode_keep_buffer", "false"),
            ("encode_invalid_numbers", "'null'"),
            ("decode_invalid_numbers", "false"),
            ("decode_array_with_array_mt", "true"),
            ("encode_sparse_array", "true, 1, 1"),
        ] {
            let read =
                format!("return cjson.encode({{cjson.new().encode({{cjson.{setting}()}})}})");
            let default = run(&mut rig, is_function, &read);
            let set = format!("cjson.{setting}({value})");
            assert_ne!(
                run(&mut rig, is_function, &format!("{set} {read}")),
                default,
                "{set}"
            );
            assert_eq!(run(&mut rig, is_function, &read), default, "{set}");
            for ending in [
                "error('stop')",
                "pcall(cjson.encode_sparse_array, true, -1)",
            ] {
                run(
                    &mut rig,
                    is_function,
                    &format!("coroutine.wrap(function() {set} end)() {ending}"),
                );
                assert_eq!(run(&mut rig, is_function, &read), default, "{set} {ending}");
            }
        }
    }
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_seed_holds_only_for_the_run_that_sets_it() {
    const DRAW: &str = "return math.random(1000000000)";
    for is_function in [false, true] {
        let (mut rig, mut undisturbed) = (Rig::new(), Rig::new());
        let seeded = format!("math.randomseed(7) {DRAW}");
        let first = run(&mut rig, is_function, &seeded);
        for _ in 0..3 {
            assert_eq!(
                run(&mut rig, is_function, DRAW),
                run(&mut undisturbed, is_function, DRAW)
            );
            assert_eq!(run(&mut rig, is_function, &seeded), first);
        }
    }
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_stopped_collector_is_running_again_in_the_next_script() {
    let mut rig = Rig::new();
    run(
        &mut rig,
        false,
        "collectgarbage('stop') collectgarbage('setpause', 100000)",
    );
    let churn = "for i = 1, 200000 do local t = {i} end return collectgarbage('count') < 2000";
    assert_eq!(run(&mut rig, false, churn), "1");
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn server_is_the_redis_table_and_has_valkeys_members() {
    let mut rig = Rig::open(&SimulatedDisk::new(0), &[]).unwrap();
    for is_function in [false, true] {
        let members = "return {server == redis, server.SERVER_NAME, server.VALKEY_VERSION, \
            server.VALKEY_VERSION_NUM == 0x090100, server.call('ECHO', 'hi')}";
        assert_eq!(
            run(&mut rig, is_function, members),
            r#"[1, "valkey", "9.1.0", 1, "hi"]"#
        );
        assert!(run(&mut rig, is_function, "server.call = nil").contains("readonly table"));
        assert!(run(&mut rig, is_function, "rawset(server, 'call', 1)").contains("readonly table"));
    }
    let library = "#!lua name=loading\nlocal version = server.VALKEY_VERSION\n\
        server.register_function('version', function() return version end)";
    _ = rig.engine.execute(&["FUNCTION", "LOAD", library]);
    rig.run_all("DEBUG RELOAD");
    assert_eq!(rig.run("FCALL version 0"), "\"9.1.0\"");
}
