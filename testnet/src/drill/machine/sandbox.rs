//! Runs a drill again in mount, network and process namespaces of its own.
//!
//! It is the first process there, so however it ends, the kernel ends all the others and drops their mounts and links.

use std::{
    ffi::OsStr,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use crate::processes::namespace;

const KINDS: [&str; 3] = ["mnt", "net", "pid"];
const OWN_NAMESPACES: [&str; 6] = ["--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

/// The way in which this machine lets this user make namespaces.
pub struct Unshare(&'static [&'static str]);

/// Proof that this process is in the namespaces that [`Unshare`] made for it.
#[derive(Clone, Copy)]
pub struct Sandbox(());

/// The sandbox ends when its standard input does, so it never outlives us.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

impl Unshare {
    pub fn find() -> Result<Self> {
        let mut refusal = String::new();
        // Root needs no user namespace, and in one could not read other users' files.
        for way in [Self(&[]), Self(&["--user", "--map-root-user"])] {
            let tried = way.command().args(["ip", "link", "set", "lo", "up"]).output();
            let tried = tried.context("cannot run `unshare`\nfix: install util-linux")?;
            if tried.status.success() {
                return Ok(way);
            }
            ensure!(tried.status.code() != Some(127), "this drill needs `ip`\nfix: install iproute2");
            refusal = String::from_utf8_lossy(&tried.stderr).trim().into();
        }
        bail!(
            "this drill needs namespaces of its own, and this machine forbids them to this user: {refusal}\n\
             fix: run it as root outside a container, or allow user namespaces (the sysctls user.max_user_namespaces, \
             kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns)"
        )
    }

    pub async fn run_self(&self, arguments: impl Iterator<Item = &OsStr>) -> Result<()> {
        let mut command = self.command();
        command.arg(std::env::current_exe()?).args(arguments).arg("--left").arg(KINDS.map(namespace).join(" "));
        let mut running = Running(command.stdin(Stdio::piped()).process_group(0).spawn()?);
        loop {
            match running.0.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(_) => bail!("the drill ended with no verdict"),
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new("unshare");
        let mut path = std::env::var_os("PATH").unwrap_or_default();
        path.push(":/usr/sbin:/sbin");
        command.args(self.0).args(OWN_NAMESPACES).env("PATH", path);
        // No proxy can be reached from there.
        PROXY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command
    }
}

impl Sandbox {
    /// `left` names the namespaces of the process that started this one.
    pub fn enter(left: &str) -> Result<Self> {
        let left: Vec<_> = left.split(' ').collect();
        let has_left = |(kind, outer): (&&str, &&str)| outer.starts_with(kind) && namespace(kind) != *outer;
        let is_inside = std::process::id() == 1 && left.len() == KINDS.len() && KINDS.iter().zip(&left).all(has_left);
        ensure!(is_inside, "--left is only for the drill's own use");
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(1);
        });
        let sandbox = Self(());
        sandbox.run("ip link set lo up", &[])?;
        Ok(sandbox)
    }

    /// Runs the `words`, of which each `{}` stands for the next of `values`.
    pub(super) fn run(self, words: &str, values: &[&dyn AsRef<OsStr>]) -> Result<()> {
        let mut values = values.iter().map(|value| value.as_ref());
        let mut argv =
            words.split(' ').filter_map(|word| if word == "{}" { values.next() } else { Some(word.as_ref()) });
        let mut command = Command::new(argv.next().context("no command")?);
        let output = command.args(argv).output().with_context(|| format!("cannot run {command:?}"))?;
        ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }
}
