//! The lab, with the parts of this study in it.

#[cfg(feature = "servers")]
#[global_allocator]
static ALLOCATOR: mortise_server::Jemalloc = mortise_server::Jemalloc;

fn main() -> std::process::ExitCode {
    #[cfg_attr(not(feature = "servers"), expect(unused_mut))]
    let mut config = study::config();
    #[cfg(feature = "servers")]
    config.set_allocator(&mortise_server::JemallocControl);
    mortise_bench::run(config, std::env::args_os().skip(1))
}
