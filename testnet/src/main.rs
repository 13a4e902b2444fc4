fn main() -> std::process::ExitCode {
    quorate::manual::set_version(quorate_commit::version!());
    quorate_testnet::cli::main()
}
