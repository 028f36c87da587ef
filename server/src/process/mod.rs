//! The process: flags, the configuration file, signals, the allocator, logging, daemonizing, the
//! PID file and systemd.

pub(crate) mod arguments;
pub(crate) mod config_file;
pub(crate) mod jemalloc;
pub(crate) mod signals;

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crossbeam::atomic::AtomicCell;
use mortise_engine::LogLevel;
use sd_notify::NotifyState;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::writer::MakeWriterExt;

use crate::settings::{ProcessSettings, Supervised};

static LEVEL: AtomicCell<LevelFilter> = AtomicCell::new(LevelFilter::INFO);

pub(crate) fn apply_loglevel(settings: &ProcessSettings) {
    LEVEL.store(match settings.log_level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
        _ => LevelFilter::INFO,
    });
}

/// A file is opened for each line, so that it can be rotated without a signal.
fn open_log(path: Option<&Path>) -> io::Result<Box<dyn Write>> {
    let Some(path) = path else {
        return Ok(Box::new(io::stdout()));
    };
    let file = OpenOptions::new().create(true).append(true).open(path);
    Ok(Box::new(file.map_err(|cause| {
        io::Error::other(format!("cannot open {}: {cause}", path.display()))
    })?))
}

pub(crate) struct Process {
    is_supervised: bool,
    pid_file: Option<PathBuf>,
}

impl Process {
    /// Call it before any thread is started, since it may fork.
    #[allow(unsafe_code)]
    pub(crate) fn start(settings: &ProcessSettings) -> io::Result<Self> {
        let path = settings.log_file.clone();
        open_log(path.as_deref())?;
        signals::install(path.as_deref())?;
        apply_loglevel(settings);
        let writer = move || open_log(path.as_deref()).unwrap_or_else(|_| Box::new(io::stderr()));
        let writer = writer.with_filter(|event| *event.level() <= LEVEL.load());
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(LevelFilter::TRACE)
            .with_writer(writer);
        // A program that has set up its own logging keeps it.
        _ = subscriber
            .with_target(false)
            .log_internal_errors(false)
            .try_init();

        let is_supervised =
            settings.supervised != Supervised::No && std::env::var_os("NOTIFY_SOCKET").is_some();
        if settings.supervised == Supervised::Systemd && !is_supervised {
            tracing::warn!("systemd cannot be told anything, since NOTIFY_SOCKET is not set");
        }
        // SAFETY: `daemon` forks. No other thread has been started, as `run` requires, so the child
        // inherits no held lock.
        if settings.daemonize && !is_supervised && unsafe { libc::daemon(1, 0) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            is_supervised,
            pid_file: None,
        })
    }

    /// Call it after the ports are bound, so that a second server does not overwrite the first
    /// one's file.
    pub(crate) fn write_pid_file(&mut self, settings: &ProcessSettings) {
        self.pid_file = settings.pid_file.clone().filter(|path| {
            let written = std::fs::write(path, format!("{}\n", std::process::id()));
            written
                .inspect_err(|cause| tracing::warn!("cannot write {path:?}: {cause}"))
                .is_ok()
        });
    }

    pub(crate) fn announce_ready(&self) {
        self.notify(NotifyState::Ready);
    }

    fn notify(&self, state: NotifyState<'_>) {
        if self.is_supervised
            && let Err(cause) = sd_notify::notify(&[state])
        {
            tracing::warn!("cannot reach systemd: {cause}");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.notify(NotifyState::Stopping);
        self.pid_file.take().map(std::fs::remove_file);
    }
}
