//! The `nearkin` command.

#[global_allocator]
static ALLOCATOR: nearkin_cli::memory::Allocator = nearkin_cli::memory::Allocator;

fn main() -> std::process::ExitCode {
    nearkin_cli::command::main()
}
