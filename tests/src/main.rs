//! The command line, as the end-to-end tests run it.

fn main() -> std::process::ExitCode {
    kerntune_cli::main()
}
