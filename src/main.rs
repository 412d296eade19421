fn main() -> std::process::ExitCode {
    restatus::main()
}
