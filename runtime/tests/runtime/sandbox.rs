//! Confines a copy of this test binary, and has it try what an escaped guest would.

use std::{
    env, fs,
    io::{ErrorKind::PermissionDenied, Read},
    os::unix::net::UnixDatagram,
    process::Command,
    thread,
};

const IN_CHILD: &str = "QUORATE_TEST_CONFINED";

#[test]
fn a_confined_process_has_no_files_sockets_threads_or_spare_memory() {
    let this_binary = env::current_exe().unwrap();
    if env::var_os(IN_CHILD).is_none() {
        let name = "sandbox::a_confined_process_has_no_files_sockets_threads_or_spare_memory";
        let child = Command::new(this_binary).args(["--exact", name]).env(IN_CHILD, "1").output().unwrap();
        let said = String::from_utf8_lossy(&child.stdout);
        return assert!(child.status.success() && said.contains("1 passed"), "{said}");
    }
    let mut opened_before = fs::File::open(&this_binary).unwrap();
    quorate_runtime::worker::confine().unwrap();

    assert_eq!(fs::File::open(&this_binary).unwrap_err().kind(), PermissionDenied);
    assert_eq!(fs::metadata(&this_binary).unwrap_err().kind(), PermissionDenied);
    assert_eq!(opened_before.read(&mut [0]).unwrap_err().kind(), PermissionDenied);
    assert_eq!(UnixDatagram::unbound().unwrap_err().kind(), PermissionDenied);
    assert!(Command::new(&this_binary).arg("--list").status().is_err());
    assert!(thread::Builder::new().spawn(|| ()).is_err());
    let mut memory = Vec::<u8>::new();
    assert!(memory.try_reserve(256 << 20).is_ok() && memory.try_reserve(1 << 30).is_err());
    // A confined process cannot even close a file.
    std::mem::forget(opened_before);
}
