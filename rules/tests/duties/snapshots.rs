//! The snapshot duty.

use alloy_primitives::B256;
use quorate_proto::word;
use quorate_rules::{
    blocks::{Block, Boundary},
    duties::{Action, Input, Purpose, Query, Resume},
};

use crate::validator::{NOW, Validator};

fn locating(validator: &mut Validator) -> Vec<(B256, Query)> {
    validator.take(|action| match *action {
        Action::Locate(query @ Query { purpose: Purpose::Beacon(epoch), .. }) => Some((epoch.project_id, query)),
        _ => None,
    })
}

#[test]
fn a_thousand_idle_projects_take_16_requests_at_a_time_and_wait_behind_one_that_the_hub_runs() {
    let (mut validator, served) = (Validator::new(1000, Resume::default()), word(999));
    validator.head((NOW + 1) * 3600 - 500);
    // Each gets its first try before any gets a second.
    let mut tried = Vec::new();
    while tried.len() < 1000 {
        let queries = locating(validator.wait(5000));
        assert_eq!(queries.len(), 16);
        for (project_id, query) in queries {
            tried.push(project_id);
            let found = Boundary { before: Block::default(), after: Block::default() };
            let result = if project_id == served { Ok(Some(found)) } else { Err(String::new()) };
            validator.step(Input::Located { query, result });
        }
    }
    assert_eq!(tried[..1000], Vec::from_iter((0..1000).map(word)));
    let built = validator.take(|action| match *action {
        Action::Build { epoch, block, .. } => Some(Input::Built { epoch, block, result: Ok(None) }),
        _ => None,
    });
    let [built] = built.try_into().unwrap();

    let (_, query) = locating(validator.step(built).head((NOW + 2) * 3600 - 500))[0];
    let next = locating(validator.step(Input::Located { query, result: Ok(None) }));
    assert!(matches!(next[..], [(project_id, _)] if project_id == served));
}
