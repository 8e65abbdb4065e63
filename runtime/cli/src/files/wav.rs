//! Sound in WAV files.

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
        let mut reader = WavReader::new(bytes).context(
            "the WAV must state its length, and hold PCM of 8 to 32 bits or floats of 32",
        )?;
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
