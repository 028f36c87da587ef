//! A leaderboard in an `Engine` that the program drives itself.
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
        let score: f64 = engine
            .execute(&["ZINCRBY", "board", points, team])
            .try_into()?;
        println!("{team} has {score}");
    }
    println!(
        "{}",
        engine.execute(&["ZRANGE", "board", "0", "1", "REV", "WITHSCORES"])
    );
    println!("{}", engine.execute(&["OBJECT", "ENCODING", "board"]));
    Ok(())
}
