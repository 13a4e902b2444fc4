pub fn measure(_: &mut rand::rngs::StdRng) -> anyhow::Result<Vec<crate::row::Row>> {
    Ok(Vec::new())
}
