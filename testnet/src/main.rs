fn main() -> std::process::ExitCode {
    quorate_testnet::cli::main()
}
