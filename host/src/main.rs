//! The `porthole` binary.

fn main() -> std::process::ExitCode {
    porthole::cli::main()
}
