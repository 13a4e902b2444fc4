//! The file that keeps a command's logs between runs.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use quorate_chain::{EventStore, FileEvents, Journal};
use quorate_rules::interfold::Verdict;
use serde_json::json;

use super::*;
use crate::proxy::Reply;

struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Self {
        Self(std::env::temp_dir().join(format!("quorate-events-{:x}", rand::random::<u64>())))
    }

    fn open(&self) -> FileEvents {
        FileEvents::open(&self.0).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn contents(store: &FileEvents) -> (Option<Vec<u8>>, Vec<Vec<u8>>) {
    (store.cursor(Journal::Interfold).unwrap(), store.events(Journal::Interfold, 0, 99).unwrap())
}

#[tokio::test]
async fn an_interrupted_sync_resumes_where_it_stopped() {
    let (world, file) = (World::start().await, Scratch::new());
    let first = world.form_committee().await;
    let outage = world.chain.mine(600).await.number - 50;
    let second = world.form_committee().await;
    world.chain.mine(100).await;
    world.proxy.inject(move |call, result| match call.log_range() {
        Some((from, to)) if to - from >= 50 => Reply::Error(200, json!({"code": -32005, "message": "too wide"})),
        Some((_, to)) if to > outage => Reply::Raw(401, "no more credit".into()),
        _ => Reply::Result(result),
    });
    assert!(world.follower_on(Arc::new(file.open())).sync().await.is_err());

    world.proxy.heal();
    world.proxy.take_calls();
    let synced = world.follower_on(Arc::new(file.open())).sync().await.unwrap();
    assert_eq!([first, second].map(|id| at_head(&synced, id).verdict()), [Verdict::Agrees; 2]);
    let searched = world.proxy.take_log_ranges().into_iter().filter(|(from, to)| from < to);
    assert!(searched.map(|(from, _)| from).min().unwrap() > 256);
}

#[test]
fn a_file_cut_or_damaged_anywhere_opens_as_a_state_that_it_once_held() {
    let file = Scratch::new();
    let store = file.open();
    let mut states = vec![contents(&store)];
    for (from, events) in [(0, vec![vec![1; 9], vec![2]]), (2, vec![]), (1, vec![vec![3], vec![4; 20]])] {
        store.write(Journal::Interfold, from, &events, &[states.len() as u8]).unwrap();
        states.push(contents(&store));
    }
    drop(store);
    let whole = fs::read(&file.0).unwrap();
    assert_eq!(&contents(&file.open()), states.last().unwrap());

    for place in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[place] ^= 0xff;
        let is_past_magic = place >= "quorate-events-".len();
        for bytes in [&whole[..place]].into_iter().chain(is_past_magic.then_some(&flipped[..])) {
            fs::write(&file.0, bytes).unwrap();
            let store = file.open();
            assert!(states[..3].contains(&contents(&store)), "at byte {place}");
            store.write(Journal::Interfold, 0, &[vec![5]], &[5]).unwrap();
            // Read while the writer has it, since a test that spawns anvil meanwhile may hold the lock a moment longer.
            assert_eq!(contents(&file.open()), (Some(vec![5]), vec![vec![5]]), "at byte {place}");
            fs::remove_file(&file.0).unwrap();
        }
    }
}

#[test]
fn a_second_user_leaves_the_file_alone_and_so_does_one_that_finds_another_kind_of_file() {
    let file = Scratch::new();
    let first = file.open();
    first.write(Journal::Interfold, 0, &[vec![1]], &[1]).unwrap();
    let second = file.open();
    second.write(Journal::Interfold, 1, &[vec![2]], &[2]).unwrap();
    assert_eq!(contents(&second).1, [[1], [2]]);
    assert_eq!(contents(&file.open()), contents(&first));

    fs::write(&file.0, "my notes").unwrap();
    assert!(FileEvents::open(&file.0).unwrap_err().to_string().contains("not a file of stored events"));
    assert_eq!(fs::read(&file.0).unwrap(), b"my notes");
}
