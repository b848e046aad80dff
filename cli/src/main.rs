//! The `nearkin` command.

fn main() -> std::process::ExitCode {
    nearkin_cli::command::main()
}
