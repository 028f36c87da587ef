//! The Mortise server.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    mortise_server::run(mortise_engine::Config::default(), std::env::args_os().skip(1))
}
