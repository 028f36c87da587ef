//! A leaderboard with no server and no socket.
//!
//!     cargo run -p mortise-engine --example embedded

use mortise_engine::{Config, Engine};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::default();
    config.set("zset-max-listpack-entries", "2")?;
    let mut engine = Engine::builder().config(config).build()?;

    for (team, points) in [
        ("red", "30"),
        ("green", "50"),
        ("blue", "20"),
        ("red", "25"),
    ] {
        engine.execute(&["ZINCRBY", "board", points, team]);
    }
    engine.execute(&["EXPIRE", "board", "3600"]);

    println!(
        "{}",
        engine.execute(&["ZRANGE", "board", "0", "1", "REV", "WITHSCORES"])
    );
    println!("{}", engine.execute(&["OBJECT", "ENCODING", "board"]));
    Ok(())
}
