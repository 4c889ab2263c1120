//! An autotuner for kernel schedules.

fn main() -> std::process::ExitCode {
    kerntune_cli::main()
}
