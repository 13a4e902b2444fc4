//! An anvil with an Interfold deployment, and the command pointed at it.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use alloy_primitives::{Address, U256};
use quorate_chain::{
    Rpc,
    dev::DevChain,
    interfold::{
        calls::Registry,
        decode::Deployment,
        dev::{DevInterfold, NewOperator, Settings},
    },
};
use quorate_rules::interfold::Draw;
use serde_json::Value;
use tempfile::TempDir;
use url::Url;

/// Killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct World {
    _anvil: Process,
    pub url: Url,
    pub dev: DevInterfold,
    pub home: TempDir,
    /// What the command is told. A test may spoil it.
    pub deployment: Option<Deployment>,
}

pub struct Said {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn operator(index: u8) -> Address {
    Address::repeat_byte(0x10 + index)
}

pub fn owner(index: u8) -> Address {
    Address::repeat_byte(0x70 + index)
}

impl World {
    /// Five operators of four owners.
    pub async fn usual() -> Self {
        Self::start(&[(0, 30), (0, 20), (1, 10), (2, 25), (3, 15)].map(|(owner, n)| (owner, U256::from(n)))).await
    }

    /// Each operator's owner and tickets.
    pub async fn start(operators: &[(u8, U256)]) -> Self {
        let found = Command::new("bash").arg("../scripts/anvil.sh").stderr(Stdio::inherit()).output().unwrap();
        assert!(found.status.success(), "scripts/anvil.sh failed");
        let mut command = Command::new(String::from_utf8(found.stdout).unwrap().trim());
        command.args("--port 0 --no-mining --accounts 1 --timestamp 1800000000".split(' ')).stdout(Stdio::piped());
        let mut anvil = Process(command.spawn().unwrap());
        let mut lines = BufReader::new(anvil.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let address = lines.find_map(|line| line.strip_prefix("Listening on ").map(str::to_owned)).unwrap();
        // anvil would block on a full pipe.
        std::thread::spawn(move || lines.for_each(drop));

        let url = Url::parse(&format!("http://{address}")).unwrap();
        let settings = Settings { ticket_price: U256::from(1_000), ..Settings::default() };
        let dev = DevInterfold::deploy(&DevChain::new(Rpc::new(&url).unwrap()), settings).await.unwrap();
        let new = |(index, &(who, tickets))| NewOperator { address: operator(index), owner: owner(who), tickets };
        dev.register(&(0..).zip(operators).map(new).collect::<Vec<_>>()).await.unwrap();
        dev.settle(1, &[]).await.unwrap();
        Self { _anvil: anvil, url, deployment: Some(dev.deployment), dev, home: TempDir::new().unwrap() }
    }

    /// A request with its seed.
    pub async fn draw(&self) -> Draw {
        let e3_id = self.dev.request(0).await.unwrap();
        self.dev.settle(1, &[self.dev.respond(e3_id, U256::from(7)).await.unwrap()]).await.unwrap();
        let call = Registry::sortitionSeedCall { e3Id: e3_id };
        Draw { e3_id, seed: self.dev.chain.rpc().call(self.dev.deployment.registry, &call).await.unwrap().seed.into() }
    }

    pub async fn submit(&self, e3_id: U256, index: u8, ticket: U256) {
        self.dev.settle(1, &[self.dev.submit(e3_id, operator(index), ticket).await.unwrap()]).await.unwrap();
    }

    pub async fn finalize(&self, e3_id: U256) {
        self.dev.settle(61, &[self.dev.finalize(e3_id).await.unwrap()]).await.unwrap();
    }

    /// A request to which the first `submitters` sent ticket 1, with `finalizeCommittee` called.
    pub async fn decided(&self, submitters: u8) -> U256 {
        let e3_id = self.draw().await.e3_id;
        for index in 0..submitters {
            self.submit(e3_id, index, U256::ONE).await;
        }
        self.finalize(e3_id).await;
        e3_id
    }

    pub fn command(&self, url: &Url, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
        command.env_clear().env("HOME", self.home.path()).current_dir(&self.home);
        command.arg("interfold").args(arguments).args(["--rpc-url", url.as_str()]);
        if let Some(Deployment { interfold, registry, bonding, .. }) = self.deployment {
            command.args(format!("--interfold {interfold} --registry {registry} --bonding {bonding}").split(' '));
        }
        command
    }

    pub fn run_via(&self, url: &Url, arguments: &[&str]) -> Said {
        let output = self.command(url, arguments).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        println!("$ quorate interfold {}\n{err}{out}", arguments.join(" "));
        Said { code: output.status.code().unwrap(), out, err }
    }

    pub fn run(&self, arguments: &[&str]) -> Said {
        self.run_via(&self.url, arguments)
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat()).out).unwrap()
    }
}

impl Said {
    #[track_caller]
    pub fn reports(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code, code);
        phrases.iter().for_each(|phrase| assert!(self.out.contains(phrase), "it does not say: {phrase}"));
    }

    /// An error that names `cause`, with nothing that could pass for an answer.
    #[track_caller]
    pub fn refuses(&self, cause: &str) {
        assert_eq!((self.code, self.out.as_str()), (2, ""));
        assert!(self.err.contains(cause), "it does not say: {cause}");
    }
}
