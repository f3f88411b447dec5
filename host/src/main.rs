//! The `bayplan` command.

fn main() -> std::process::ExitCode {
    bayplan::main()
}
