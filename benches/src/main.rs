//! The lab, with the encodings and the policies that are built in.

#[cfg(feature = "servers")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    #[cfg_attr(not(feature = "servers"), expect(unused_mut))]
    let mut config = mortise_engine::Config::default();
    #[cfg(feature = "servers")]
    config.set_allocator(&mortise_server::JemallocControl);
    mortise_bench::run(config, std::env::args_os().skip(1))
}
