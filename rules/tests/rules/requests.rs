//! Signed HTTP requests, and validators' votes in execution rounds.

use alloy_primitives::{Address, B256};
use quorate_rules::necter::{
    execution::{ExecRound, ExecVote},
    keys::Nonce,
    request::NodeRequest,
};

use crate::world::{Round, node, validator_keys};

const NONCE: Nonce = Nonce(alloy_primitives::FixedBytes([0xab; 16]));

#[test]
fn a_request_is_signed_whole_and_only_for_five_minutes() {
    let request = NodeRequest { method: "POST", path: "/v1/votes", body: b"{}" };
    let headers = request.headers(&node(1), 1000, NONCE);
    let header = |name: &str| headers.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str());
    let signer = Some(node(1).public_key());
    assert_eq!([699, 700, 1300, 1301].map(|now| request.signer(header, now).ok()), [None, signer, signer, None]);
    for changed in [
        NodeRequest { method: "PUT", ..request },
        NodeRequest { path: "/", ..request },
        NodeRequest { body: b"", ..request },
    ] {
        assert!(changed.signer(header, 1000).is_err());
    }
    for (absent, _) in &headers {
        assert!(request.signer(|name| header(name).filter(|_| name != *absent), 1000).is_err(), "{absent}");
    }
}

#[test]
fn an_execution_vote_counts_only_as_its_validator_signed_it() {
    let receipt = Round::new(0).receipt(7);
    let (input_hash, module_address) = (receipt.input_hash, receipt.module_address);
    let round =
        ExecRound { function: "score".into(), gas_limit: 9, input_hash, issued_at: 1, module_address, nonce: NONCE };
    let vote = |id| round.clone().vote(&node(id), receipt.clone(), None, vec![]);
    assert!(vote(101).counts(&validator_keys()));
    for changed in [
        vote(1),
        ExecVote { payout_address: Some(Address::ZERO), ..vote(101) },
        ExecVote { round: ExecRound { input_hash: B256::ZERO, ..round.clone() }, ..vote(101) },
        ExecVote { receipt: Round::new(0).receipt(8), ..vote(101) },
    ] {
        assert!(!changed.counts(&validator_keys()));
    }
}
