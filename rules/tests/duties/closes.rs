//! The close duty, and the horizon.

use quorate_rules::{
    blocks::Block,
    duties::{Action, Input, Notice, Resume, Watch},
    sealed::close::Obstacle,
};

use crate::validator::{NOW, Validator, epoch};

fn notice(cursor: u64, of: u64) -> Notice {
    Notice { cursor, epoch: epoch(of), next_submission: 0, unpaid: vec![] }
}

/// Answers each pull until no more is pulled, and says how many were.
fn pull_all(validator: &mut Validator, notice: impl Fn(u64) -> Option<Notice>) -> usize {
    let pull = || {
        let cursor =
            validator.take(|action| if let Action::PullClose(at) = action { Some(*at) } else { None }).pop()?;
        Some(validator.step(Input::PulledClose(Ok(Some(notice(cursor)?)))).now)
    };
    std::iter::from_fn(pull).take(2000).count()
}

fn deriving(validator: &mut Validator) -> Vec<u64> {
    validator.take(|action| if let Action::Close { cursor, .. } = action { Some(*cursor) } else { None })
}

#[test]
fn pulling_pauses_at_1024_closes_until_the_horizon_passes_some() {
    let (mut validator, old) = (Validator::new(1, Resume::default()), |cursor| Some(notice(cursor, cursor)));
    assert_eq!((pull_all(&mut validator, old), deriving(&mut validator).len()), (1024, 2));
    validator.step(Input::Horizon(10 * 3600)).wait(100);
    assert_eq!((pull_all(&mut validator, old), validator.reports()), (10, vec![]));
}

#[test]
fn closes_of_epochs_that_never_end_hold_a_million_unpaid_rounds_at_most_and_for_a_day() {
    let mut validator = Validator::new(1, Resume::default());
    let endless =
        |cursor| Some(Notice { next_submission: u64::MAX, unpaid: vec![0; 1 << 18], ..notice(cursor, 1 << 40) });
    assert_eq!(pull_all(&mut validator, endless), 4);
    assert_eq!(validator.head(NOW * 3600).wait(86_399_000).head(NOW * 3600).reports(), []);
    assert_eq!(validator.wait(1000).head(NOW * 3600).reports().len(), 4);
    assert_eq!(pull_all(&mut validator, endless), 4);
}

#[test]
fn the_newest_close_is_derived_first_and_none_is_starved() {
    let open_closes = (0..50).map(|cursor| notice(cursor, NOW - 50 + cursor)).collect();
    let (mut validator, mut order) =
        (Validator::new(1, Resume { next_close: 50, open_closes, ..Resume::default() }), vec![]);
    while order.len() < 50 {
        for cursor in deriving(validator.wait(5000)) {
            order.push(cursor);
            validator.step(Input::Closed { cursor, result: Err(Obstacle::Lacking(String::new())) });
        }
    }
    assert_eq!(order, Vec::from_iter((0..50).rev()));
}

#[test]
fn a_close_fails_the_unpaid_rounds_that_keep_its_own_submissions_from_being_pulled() {
    let mut validator = Validator::new(1, Resume::default());
    assert_eq!(validator.pull_all(NOW - 1, 1024, 0), 32);
    let close = Notice { next_submission: 40, unpaid: (0..40 * 1024).rev().collect(), ..notice(0, NOW - 1) };
    pull_all(&mut validator, |cursor| (cursor == 0).then(|| close.clone()));
    (32..40).for_each(|cursor| assert_eq!(validator.pull(NOW - 1, 1024, 0), Some(cursor)));
    assert_eq!((validator.duties.status().open_rounds, deriving(&mut validator)), (0, vec![0]));
}

#[test]
fn the_horizon_ends_old_submissions_and_watches_quietly() {
    let watch = Watch { epoch: epoch(NOW - 3), beacon_time: (NOW - 3) * 3600 - 960, block: Block::default() };
    let mut validator = Validator::new(1, Resume { watches: vec![watch], ..Resume::default() });
    [NOW - 3, NOW - 2].into_iter().for_each(|of| _ = validator.pull(of, 5, 0));
    validator.step(Input::Horizon((NOW - 2) * 3600)).pull(NOW - 4, 5, 0);
    let finished = validator.take(|action| if let Action::Finished(cursor) = action { Some(*cursor) } else { None });
    let unwatched = validator.take(|action| if let Action::Unwatch(epoch) = action { Some(*epoch) } else { None });
    assert_eq!((finished, unwatched, validator.reports()), (vec![0, 2], vec![watch.epoch], vec![]));
}
