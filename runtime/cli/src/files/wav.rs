//! Sound in WAV files.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use hound::{SampleFormat, WavReader};

/// Samples from -1 to 1.
pub struct Sound {
    /// At least one, and all of one length.
    pub channels: Vec<Vec<f32>>,
    pub rate: u32,
}

impl Sound {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let bytes = with_length(bytes);
        let mut reader = WavReader::new(&*bytes)
            .context("the WAV is damaged, or holds neither PCM of 8 to 32 bits nor floats of 32")?;
        let spec = reader.spec();
        let samples: Result<Vec<f32>, _> = match spec.sample_format {
            SampleFormat::Float => reader.samples().collect(),
            SampleFormat::Int => {
                let full_scale = (f32::from(spec.bits_per_sample) - 1.0).exp2();
                reader
                    .samples()
                    .map(|sample| sample.map(|it: i32| it as f32 / full_scale))
                    .collect()
            }
        };
        let samples = samples.context("the WAV is truncated or damaged")?;
        ensure!(!samples.is_empty(), "the WAV holds no samples");
        let count = usize::from(spec.channels);
        let channel = |first| samples[first..].iter().step_by(count).copied().collect();
        Ok(Self { channels: (0..count).map(channel).collect(), rate: spec.sample_rate })
    }

    pub fn len(&self) -> usize {
        self.channels[0].len()
    }
}

/// A program that writes to a pipe cannot go back to state the length, and leaves 2 or 4 GiB there.
fn with_length(wav: &[u8]) -> Cow<'_, [u8]> {
    const UNKNOWN: usize = 0x7fff_0000;
    let mut chunk = "RIFF....WAVE".len();
    while let Some(&[ref name @ .., a, b, c, d]) =
        wav.get(chunk..).and_then(<[u8]>::first_chunk::<8>)
    {
        let (stated, rest) = (u32::from_le_bytes([a, b, c, d]) as usize, &wav[chunk + 8..]);
        if name == b"data" && stated >= UNKNOWN && stated > rest.len() {
            return [&wav[..chunk + 4], &(rest.len() as u32).to_le_bytes(), rest].concat().into();
        }
        chunk = (chunk + 8).saturating_add(stated).saturating_add(stated % 2);
    }
    wav.into()
}
