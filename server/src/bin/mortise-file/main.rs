//! Checks, summarises, converts and repairs snapshots and logs.

mod repair;
mod summary;

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use mortise_engine::{Config, Engine};
use mortise_persistence::aof::Manifest;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Works on an RDB, an image, a file of commands, or a log's manifest or folder. It loads the data as a server would,
/// and needs as much memory.
#[derive(Parser)]
#[command(name = "mortise-file", version)]
enum Action {
    /// Returns whether a file would load.
    Check { file: PathBuf },
    /// Counts the keys of each database and type, and names the biggest.
    Summary { file: PathBuf },
    /// Writes the data as a snapshot.
    Convert {
        file: PathBuf,
        output: PathBuf,
        #[arg(long, default_value = "rdb", value_parser = ["rdb", "image"])]
        format: String,
        /// Whose form the expiry times of hash fields take in an RDB.
        #[arg(long, default_value = "redis", value_parser = ["redis", "valkey"])]
        dialect: String,
    },
    /// Cuts a log off where it is damaged or cut short, and keeps the rest in side files. No server may be using it.
    Repair { file: PathBuf },
}

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The file itself, or the manifest in a folder.
fn locate(path: &Path) -> Outcome<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return Ok(path.into());
    };
    let paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Outcome<Vec<_>>>()?;
    let manifests: Vec<_> = paths
        .into_iter()
        .filter(|path| Manifest::is_at(path))
        .collect();
    <[_; 1]>::try_from(manifests)
        .map(|[only]| only)
        .map_err(|all| format!("{path:?} holds {} manifests, and not one", all.len()).into())
}

fn load(file: &Path, directives: &[(&str, &str)]) -> Outcome<Engine> {
    let mut config = Config::default();
    let generous = [
        ("databases", "65536"),
        ("proto-max-bulk-len", "1024gb"),
        ("enable-debug-command", "yes"),
    ];
    generous
        .iter()
        .chain(directives)
        .try_for_each(|(name, value)| config.set(name, value))?;
    let mut engine = Engine::builder().config(config).build()?;
    engine.import(locate(file)?)?;
    Ok(engine)
}

fn run(action: Action) -> Outcome<String> {
    match action {
        Action::Check { file } => load(&file, &[]).map(|_| format!("{file:?} is sound\n")),
        Action::Summary { file } => summary::describe(&mut load(&file, &[])?),
        Action::Convert {
            file,
            output,
            format,
            dialect,
        } => {
            let mut engine = load(
                &file,
                &[("snapshot-format", &format), ("rdb-dialect", &dialect)],
            )?;
            engine
                .export(&output)
                .map_err(|cause| format!("cannot write {output:?}: {cause}"))?;
            Ok(format!("wrote {output:?}\n"))
        }
        Action::Repair { file } => repair::repair(&locate(&file)?),
    }
}

fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .without_time()
        .with_writer(std::io::stderr)
        .init();
    match run(Action::parse())
        .and_then(|report| Ok(std::io::stdout().write_all(report.as_bytes())?))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("mortise-file: {error}");
            ExitCode::FAILURE
        }
    }
}
