//! The fields that Necter's API requires in each reply, by route. `*` stands for every item of a list that has some.

use serde_json::Value;

const ROUND: &str = "round_id kind state created_at";
const EPOCH: &str = "project_id epoch status";
const SLASH: &str = "evidence_hash kind project_id subscription_id node_id status created_at";
const MODULE: &str = "manifest_address name language functions hbc_size deployed_at";
const VERSION: &str = "version manifest_hash consensus_hash tiers_changed status submitted_at";
const ATTESTATION: &str = "node_id public_key signature";
const COMMITTEE: &str = "project_id epoch seq set_hash seed k_eff b_eff quorum draw";
const RECEIPT: &str = "v module_address function input_hash output_hash events_hash gas_used success";

/// A route, a place in its reply, and the fields there.
pub const REQUIRED: &[(&str, &str, &str)] = &[
    (
        "/",
        "",
        "network protocol api runtime chain hosts endpoints validators params_hash versions features status time",
    ),
    ("/", "chain", "id name registry token contracts"),
    ("/v1/status", "", "status time"),
    ("/v1/network/params", "", "params params_hash"),
    ("/v1/validators", "", "count quorum"),
    ("/v1/validators", "validators *", "node_id public_key"),
    ("/v1/beacons/{epoch_secs}/{epoch}", "", "epoch_secs epoch target_time block_number block_hash value"),
    ("/v1/committees/{project_id}/{epoch}", "", "snapshot set_hash valid"),
    ("/v1/committees/{project_id}/{epoch}", "attestations *", ATTESTATION),
    ("/v1/committees/{project_id}/{epoch}/{seq}", "", COMMITTEE),
    ("/v1/committees/{project_id}/{epoch}/{seq}", "draw *", "position role node_key weight"),
    ("/v1/bindings/{binding_hash}", "", "message binding_hash owner node_id public_key issued_at nonce"),
    ("/v1/bindings/{binding_hash}", "", "owner_signature node_signature"),
    ("/v1/subscriptions/{subscription_id}", "", "subscription_id project_id node_id owner status collateral"),
    ("/v1/explorer/rounds", "items *", ROUND),
    ("/v1/projects/{project_id}/rounds", "items *", ROUND),
    ("/v1/explorer/rounds/{round_id}", "", ROUND),
    ("/v1/explorer/rounds/{round_id}", "committee", COMMITTEE),
    ("/v1/explorer/rounds/{round_id}", "votes_detail * receipt", RECEIPT),
    ("/v1/explorer/receipts/{receipt_hash}", "", "kind"),
    ("/v1/explorer/receipts/{receipt_hash}", "receipt", RECEIPT),
    ("/v1/explorer/receipts/{receipt_hash}", "receipt", ATTESTATION),
    ("/v1/explorer/receipts/{receipt_hash}", "receipt receipt", RECEIPT),
    ("/v1/tasks/{task_id}", "", "task_id project_id status created_at"),
    ("/v1/explorer/epochs", "items *", EPOCH),
    ("/v1/projects/{project_id}/epochs", "items *", EPOCH),
    ("/v1/explorer/epochs/{project_id}/{epoch}", "", EPOCH),
    ("/v1/explorer/epochs/{project_id}/{epoch}", "totals", "units gross miner developer treasury"),
    ("/v1/explorer/epochs/{project_id}/{epoch}", "receipt attestations *", ATTESTATION),
    ("/v1/explorer/slashes", "items *", SLASH),
    ("/v1/slashes/{evidence_hash}", "", SLASH),
    ("/v1/slashes/{evidence_hash}", "evidence", "v kind project_id epoch round_id subscription_id node_key proof"),
    ("/v1/events", "items *", "id type created_at"),
    ("/v1/modules", "items *", MODULE),
    ("/v1/modules/{address}", "", MODULE),
    ("/v1/projects/{project_id}/manifest", "", "manifest sig_type signature"),
    ("/v1/projects/{project_id}/versions", "items *", VERSION),
    ("/v1/projects/{project_id}/versions/{version}", "", VERSION),
    ("/v1/projects/{project_id}/versions/{version}", "signed_manifest", "manifest sig_type signature"),
    ("/v1/explorer/stats", "", "rounds_24h collateral_bonded"),
    ("/v1/explorer/search", "items *", "type id label"),
];

pub fn require(route: &str, reply: &Value) {
    for (_, place, fields) in REQUIRED.iter().filter(|(of, ..)| *of == route) {
        let objects = place.split_whitespace().fold(vec![reply], |values, step| match step {
            "*" => values.into_iter().flat_map(|list| list.as_array().unwrap()).collect(),
            key => values.into_iter().map(|object| &object[key]).collect(),
        });
        assert!(!objects.is_empty(), "{route} has nothing at {place}");
        for (object, field) in objects.iter().flat_map(|object| fields.split(' ').map(move |field| (object, field))) {
            assert!(!object[field].is_null(), "{route} lacks {place} {field}: {reply}");
        }
    }
}
