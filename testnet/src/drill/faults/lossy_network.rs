//! Many validators, far apart on bad links. The weather lasts through the verdict.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::api_address;
use crate::drill::{
    machine::{Wan, Weather},
    stage::Stage,
};

pub const WEATHER: Weather = Weather { loss: 0.05, delay: Duration::from_millis(100) };

pub async fn inflict(stage: &Stage<'_>, wan: &Wan) -> Result<String> {
    // One for every four validators.
    for _ in stage.validators().step_by(4) {
        let epoch = stage.work_an_epoch().await?;
        stage.say(format!("epoch {epoch} is certified; {} packets lost so far", wan.router.counts().lost));
    }
    let (from, to) = (*api_address(stage, 0)?.ip(), api_address(stage, 1)?);
    let trips = (0..3).map(|_| wan.time_to_connect(from, to)).collect::<Result<Vec<_>>>()?;
    let (trip, counts) = (trips.into_iter().min().unwrap_or_default(), wan.router.counts());
    ensure!(trip >= 2 * WEATHER.delay, "a round trip took only {trip:?}");
    ensure!(counts.lost > 0, "no packet was lost");
    Ok(format!(
        "{} of {} packets between {} validators were lost, and a connection took {} ms to open",
        counts.lost,
        counts.lost + counts.carried,
        stage.validators().len(),
        trip.as_millis()
    ))
}
