//! Plays those who are not ciphernodes: the randomness provider, and the program that publishes a ciphertext.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use anyhow::Result;
use quorate_rules::interfold::{Entropy, Stage};

use super::node::Scene;
use crate::layout::random_secret;

/// It forgets what it sent when it restarts, which is harmless: the contracts refuse a second answer.
#[derive(Default)]
pub(super) struct Responder {
    answered: BTreeSet<(U256, Stage)>,
}

impl Responder {
    pub async fn act(&mut self, scene: Scene<'_>) -> Result<()> {
        for sortition in scene.requests {
            let (e3_id, stage) = (sortition.terms.e3_id, sortition.stage);
            let Entropy::Vrf(request) = sortition.terms.entropy else { continue };
            let is_due = !scene.script.late_response || scene.now > request.response_deadline;
            match stage {
                _ if self.answered.contains(&(e3_id, stage)) => continue,
                Stage::REQUESTED if sortition.response.is_none() && is_due => {
                    scene.contracts.respond(e3_id, random_secret().into()).await?
                }
                Stage::KEY_PUBLISHED => scene.contracts.publish_ciphertext(e3_id).await?,
                _ => continue,
            };
            self.answered.insert((e3_id, stage));
        }
        Ok(())
    }
}
