//! Starts and stops the testnet's processes, across invocations of this program.
//!
//! Each gets a locked file as its standard input, so the lock lasts exactly as long as the process. A stored id is
//! signalled only while that lock is held, and so never after the system has given it to another program.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use quorate::files::{read_json, read_text, write_json};
use rustix::process::{Pid, Signal, kill_process_group};

const GRACE: Duration = Duration::from_secs(5);

type Commands = BTreeMap<String, Vec<PathBuf>>;

#[derive(Clone)]
pub struct Processes {
    dir: PathBuf,
}

/// Runs `program` with no `QUORATE_*` variable of ours to override its settings.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"QUORATE_")) {
        command.env_remove(name);
    }
    command
}

/// Names this process's namespace of a kind such as `pid` or `net`.
pub fn namespace(kind: &str) -> String {
    fs::read_link(format!("/proc/self/ns/{kind}")).unwrap_or_default().display().to_string()
}

pub fn open_lock(path: &Path) -> Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

impl Processes {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into() }
    }

    pub fn run_file(&self, name: &str) -> PathBuf {
        self.dir.join("run").join(name)
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.dir.join("logs").join(format!("{name}.log"))
    }

    /// Records a process's command line for later restarts, and starts it.
    pub fn add(&self, name: &str, argv: &[&dyn AsRef<Path>]) -> Result<()> {
        let mut commands = self.commands()?;
        commands.insert(name.into(), argv.iter().map(|word| word.as_ref().into()).collect());
        write_json(&self.run_file("commands.json"), &commands)?;
        self.start(name)
    }

    pub fn is_running(&self, name: &str) -> bool {
        is_locked(&self.run_file(&format!("{name}.lock")))
    }

    pub fn start(&self, name: &str) -> Result<()> {
        let argv = self.argv(name)?;
        if self.is_running(name) {
            return Ok(());
        }
        let lock = open_lock(&self.run_file(&format!("{name}.lock")))?;
        lock.lock()?;
        fs::create_dir_all(self.dir.join("logs"))?;
        let log = File::options().append(true).create(true).open(self.log(name))?;
        let mut command = command(&argv[0]);
        command
            .args(&argv[1..])
            .current_dir(&self.dir)
            .stdin(lock)
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", argv[0].display()))?;
        fs::write(self.run_file(&format!("{name}.pid")), format!("{} {}", child.id(), namespace("pid")))?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    /// `kill -9`. A process that is not running is left as it is.
    pub fn kill(&self, name: &str) -> Result<()> {
        self.argv(name)?;
        self.signal(name, Signal::KILL)?;
        ensure!(self.wait_until_gone(&[name]), "{name} is still running after kill -9");
        Ok(())
    }

    /// Asks every process but `spare` to stop, and kills those that do not.
    pub fn stop_all(&self, spare: Option<&str>) -> Result<()> {
        let commands = self.commands()?;
        let names: Vec<_> = commands.keys().map(String::as_str).filter(|name| Some(*name) != spare).collect();
        for signal in [Signal::TERM, Signal::CONT] {
            names.iter().try_for_each(|name| self.signal(name, signal))?;
        }
        self.wait_until_gone(&names);
        names.iter().try_for_each(|name| self.kill(name))
    }

    /// Fails with the end of its log if a process has exited.
    pub fn check(&self, name: &str) -> Result<()> {
        if self.is_running(name) {
            return Ok(());
        }
        let log = fs::read_to_string(self.log(name)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        anyhow::bail!(
            "{name} has exited; {} ends:\n{}",
            self.log(name).display(),
            lines[lines.len().saturating_sub(5)..].join("\n")
        )
    }

    pub fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        if self.is_running(name) {
            // It may have exited since the lock was seen.
            let _ = kill_process_group(self.id(name)?, signal);
        }
        Ok(())
    }

    /// Of its last start.
    pub fn id(&self, name: &str) -> Result<Pid> {
        let stored = read_text("the process id", &self.run_file(&format!("{name}.pid")))?;
        let (id, numbered_in) = stored.split_once(' ').unwrap_or_default();
        // Here the same number is another program's.
        ensure!(numbered_in == namespace("pid"), "{name} runs in another process namespace, such as a drill's");
        id.parse().ok().filter(|id| *id > 1).and_then(Pid::from_raw).context("a stored process id is not valid")
    }

    fn wait_until_gone(&self, names: &[&str]) -> bool {
        let started = Instant::now();
        while names.iter().any(|name| self.is_running(name)) {
            if started.elapsed() > GRACE {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }

    fn argv(&self, name: &str) -> Result<Vec<PathBuf>> {
        let commands = self.commands()?;
        let names = || commands.keys().cloned().collect::<Vec<_>>().join(", ");
        let argv = commands.get(name).filter(|argv| !argv.is_empty());
        argv.cloned().with_context(|| format!("there is no process {name:?}; there are {}", names()))
    }

    fn commands(&self) -> Result<Commands> {
        let path = self.run_file("commands.json");
        if path.exists() { read_json("the list of processes", &path) } else { Ok(Commands::new()) }
    }
}
