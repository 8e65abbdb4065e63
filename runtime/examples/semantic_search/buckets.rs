//! The real MiniLM at lengths that it has not seen.

mod hub;
mod minilm;

use anyhow::Result;
use opweave::{Device, Session};

#[test]
fn a_new_length_within_a_bucket_creates_nothing() -> Result<()> {
    let device = Device::builder().open()?;
    let session = Session::builder().device(device.clone()).open(minilm::fetch()?)?;
    for (batch, first, lengths) in minilm::BUCKETS {
        minilm::run(&session, batch, first)?;
        let before = minilm::creations(&device);
        // Both ends, and lengths that are odd, even and multiples of a tile.
        let (least, most) = lengths.into_inner();
        for length in [most, least, least + 1, least + 7, most - 1] {
            let (outputs, _) = minilm::run(&session, batch, length)?;
            assert_eq!(outputs.tensor("last_hidden_state")?.shape(), [batch, length, 384]);
            assert_eq!(minilm::creations(&device), before, "at {batch}x{length}");
        }
    }
    Ok(())
}
