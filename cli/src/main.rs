//! The `nearkin` command.

#[global_allocator]
static ALLOCATOR: nearkin_cli::Allocator = nearkin_cli::Allocator;

fn main() -> std::process::ExitCode {
    nearkin_cli::main()
}
