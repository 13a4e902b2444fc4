//! `quorate explain`: asks a validator why a miner or a round stands as it does.

use anyhow::Result;

use super::{print, print_json, printable, remote::Where};
use crate::{
    explain::{Answer, Explanation, Subject},
    ids,
};

#[derive(clap::Args)]
pub struct Explain {
    /// A node key, node id, subscription, owner or round id
    #[arg(value_parser = ids::parse::<Subject>)]
    id: Subject,
    /// The epoch to ask about [default: the latest]
    #[arg(long)]
    epoch: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    validator: Where,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let query = self.epoch.map(|epoch| format!("?epoch={epoch}")).unwrap_or_default();
        let explanation: Explanation = self.validator.connect()?.get(&format!("/v1/explain/{}{query}", self.id))?;
        if self.json {
            return print_json(&explanation);
        }
        let mut lines: Vec<_> = explanation.round.iter().flat_map(answer_lines).collect();
        for miner in &explanation.subscriptions {
            lines.push(format!("subscription {}", miner.subscription_id));
            lines.push(format!(
                "of miner {} and owner {:#x}, in project {}",
                miner.node_id, miner.owner, miner.project_id
            ));
            lines.push(String::new());
            lines.extend(miner.answers.iter().flat_map(answer_lines));
        }
        lines.extend(
            (explanation.more > 0)
                .then(|| format!("{} more subscriptions match; ask by subscription or node key.", explanation.more)),
        );
        lines.iter().for_each(|line| print(printable(line)));
        Ok(())
    }
}

fn answer_lines(answer: &Answer) -> Vec<String> {
    let mut lines = vec![answer.question.clone(), format!("  {}", answer.answer)];
    lines.extend(answer.details.iter().map(|detail| format!("    {detail}")));
    lines.extend(answer.transaction.map(|hash| format!("  transaction: {hash}")));
    lines.extend(answer.remedy.iter().map(|remedy| format!("  remedy: {remedy}")));
    lines.extend(answer.check.iter().map(|command| format!("  to check it: {command}")));
    lines.push(String::new());
    lines
}
