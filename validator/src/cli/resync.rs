//! `quorate resync`: forgets what was read from the chain, so that the next start reads it again.
//!
//! It opens only the store. The signing log is another database, and certificates and evidence are other tables.

use anyhow::{Result, bail, ensure};
use quorate_storage::{Changes, Db, StoreError, tables};

use super::print;
use crate::config::Sources;

pub fn run(sources: Sources) -> Result<()> {
    let store = sources.merged()?.data_dir()?.store();
    ensure!(Db::exists(&store), "there is no store at {}\nfix: check data_dir", store.display());
    let db = match Db::open(&store, tables::FORMAT) {
        Err(error @ (StoreError::Engine { .. } | StoreError::Format { .. })) => bail!(
            "{error}\nfix: if its owner and its disk are in order, move {} aside, and nothing else; the node then \
             rebuilds it from the chain, the Hub and its peers",
            store.display()
        ),
        db => db?,
    };
    // A ruling on an Interfold request rests on the events, and is made again from the new ones.
    db.write_synced(Changes::default().clear(tables::EVENT_CURSORS).clear(tables::EVENTS).clear(tables::RULINGS))?;
    print("The node will read the chain's events again at its next start.");
    print("Certificates, evidence, alarms and the signing log are as they were.");
    Ok(())
}
