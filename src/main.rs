//! The `restatus` program.

fn main() -> std::process::ExitCode {
    restatus::main()
}
