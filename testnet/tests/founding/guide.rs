//! The shell blocks of `docs/founding.md`, to be run in order and each only by those whom it names.

use futures::future::join_all;

use crate::stage::{Party, Running};

const PAGE: &str = include_str!("../../../docs/founding.md");

pub struct Guide(std::vec::IntoIter<&'static str>);

impl Guide {
    pub fn open() -> Self {
        let blocks = PAGE.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        Self(blocks.collect::<Vec<_>>().into_iter())
    }

    pub fn start<'a>(&mut self, who: &str, parties: impl IntoIterator<Item = &'a Party>) -> Vec<Running> {
        let block = self.0.next().expect("the guide has no more blocks");
        assert_eq!(block.lines().next(), Some(format!("# {who}").as_str()));
        let start = |party: &Party| {
            for name in party.variable_names() {
                assert!(PAGE.contains(&format!("| `{name}` |")), "the guide does not say to set {name}");
            }
            party.start(block)
        };
        parties.into_iter().map(start).collect()
    }

    /// Returns what each printed.
    pub async fn run<'a>(&mut self, who: &str, parties: impl IntoIterator<Item = &'a Party>) -> Vec<String> {
        join_all(self.start(who, parties).into_iter().map(|running| running.finish(0))).await
    }

    pub async fn run_as(&mut self, who: &str, party: &Party) -> String {
        self.run(who, [party]).await.remove(0)
    }

    pub fn close(self) {
        assert_eq!(self.0.as_slice(), [""; 0], "these blocks were not run");
    }
}
