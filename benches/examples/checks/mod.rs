//! What the examples' tests share: they run the lab and the server as the examples' programs do.

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use mortise_engine::Config;

fn run(config: Config, arguments: &str, folder: &Path) -> ExitCode {
    mortise_bench::run(
        config,
        arguments
            .split(' ')
            .map(OsString::from)
            .chain([folder.into()]),
    )
}

/// Runs the lab at its smallest, and looks for `name` among the subjects of its results.
pub(crate) fn assert_measured(config: Config, arguments: &str, name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let arguments = format!("{arguments} --scale tiny --rounds 1 --out");
    assert_eq!(run(config, &arguments, folder.path()), ExitCode::SUCCESS);
    let results = std::fs::read_to_string(folder.path().join("results.json")).unwrap();
    assert!(results.contains(&format!("\"{name}\"")), "{results}");
}

pub(crate) struct Client(redis::Connection);

impl Client {
    pub(crate) fn run<T: redis::FromRedisValue>(&mut self, line: &str) -> T {
        let words: Vec<_> = line.split(' ').collect();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut self.0)
            .unwrap()
    }
}

/// Serves on a free loopback port until `test` has returned.
pub(crate) fn serve(config: Config, flags: &str, test: impl FnOnce(&mut Client)) {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let usual = "--bind 127.0.0.1 --loglevel warning --enable-debug-command local";
    let arguments = format!("serve {flags} {usual} --port {} --dir", address.port());
    let server =
        std::thread::spawn(move || run(config, &arguments, tempfile::tempdir().unwrap().path()));
    let client = redis::Client::open(format!("redis://{address}")).unwrap();
    let connect = |_| {
        std::thread::sleep(Duration::from_millis(10));
        client.get_connection().ok()
    };
    let mut client = Client(
        (0..3000)
            .take_while(|_| !server.is_finished())
            .find_map(connect)
            .unwrap(),
    );
    test(&mut client);
    assert!(
        redis::cmd("SHUTDOWN")
            .arg("NOSAVE")
            .exec(&mut client.0)
            .unwrap_err()
            .is_connection_dropped()
    );
    assert_eq!(server.join().unwrap(), ExitCode::SUCCESS);
}
