//! From a WAV file to the samples that a model takes.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Dim, Tensor, ValueInfo};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler};
use rubato::{SincInterpolationParameters, SincInterpolationType, WindowFunction};

use super::axes::fits;
use super::declared::{Inputs, SAMPLE_RATE, fixed, tensor_type};
use super::made_up::check_size;
use super::reading::Reading;
use crate::files::preprocessor::{FILE_NAME, Preprocessor};
use crate::files::wav::Sound;
use crate::words::count;

/// In hertz. Beyond these, a short file could ask for a long computation.
const RATES: RangeInclusive<u32> = 1_000..=768_000;

#[derive(clap::Args)]
#[group(id = "sound")]
pub struct Options {
    /// Resample sound to this rate [default: that of preprocessor_config.json, of an input called
    /// sr, or else of the file]
    #[arg(long, value_name = "HZ", help_heading = "Sound")]
    sample_rate: Option<u32>,
}

/// Also tells the number of samples in a channel.
pub fn read(
    bytes: &[u8],
    input: &ValueInfo,
    config: Option<&Preprocessor>,
    others: &Inputs,
    options: &Options,
) -> Result<(Reading, usize)> {
    if let Some(bands @ 2..) = config.and_then(|config| config.feature_size) {
        bail!(
            "{FILE_NAME} asks for a spectrogram of {bands} bands; compute it, and give a .npy file"
        );
    }
    let (dtype, dims) = tensor_type(input)?;
    let mut sound = Sound::decode(bytes)?;
    let seconds = sound.len() as f64 / f64::from(sound.rate);
    let origin = format!("{seconds:.2} s of sound at {} Hz", sound.rate);
    let mut steps = Vec::new();

    let layout =
        Layout::of(dims).with_context(|| format!("the model takes {input}, which is no sound"))?;
    if sound.channels.len() != layout.channels {
        steps.push(format!("mixed {} into one", count(sound.channels.len(), "channel")));
        sound.channels = vec![mix(&sound); layout.channels];
    }
    match options.sample_rate.or(config.and_then(|it| it.sampling_rate)).or(given_rate(others)) {
        Some(rate) if rate != sound.rate => {
            sound = resample(&sound, rate)?;
            steps.push(format!("resampled to {rate} Hz"));
        }
        Some(_) => {}
        None => steps.push("kept its rate, which --sample-rate changes".into()),
    }
    if config.is_some_and(|config| config.do_normalize.unwrap_or(config.is_of(&["Wav2Vec2"]))) {
        sound.channels.iter_mut().for_each(|channel| normalize(channel));
        steps.push(format!("normalized as {FILE_NAME} says"));
    }

    let shape = layout.shape(sound.len());
    ensure!(
        dims.is_none_or(|dims| fits(&shape, dims)),
        "the model takes {input}, but the sound has {} at {} Hz; cut or pad it",
        count(sound.len(), "sample"),
        sound.rate,
    );
    let samples = layout.arrange(&sound);
    let tensor = match dtype {
        DataType::Int16 => Tensor::from_vec(
            shape,
            samples.iter().map(|it| (it * 32768.0).round() as i16).collect(),
        )?,
        _ if dtype.is_float() => Tensor::from_vec(shape, samples)?.cast(dtype)?,
        _ => bail!("sound gives floats or int16, but the model takes {dtype}"),
    };
    Ok((Reading::converted(tensor, origin, steps), sound.len()))
}

/// Where the samples lie among a model's axes. All others but the channels have the size 1.
struct Layout {
    rank: usize,
    time_axis: usize,
    channel_axis: Option<usize>,
    channels: usize,
}

impl Layout {
    fn of(dims: Option<&[Dim]>) -> Option<Self> {
        let sizes: Vec<_> = dims.map_or(vec![None; 2], |dims| dims.iter().map(fixed).collect());
        let time_axis = sizes.iter().rposition(|size| size.is_none_or(|size| size > 2))?;
        let channel_axis = sizes.iter().position(|size| *size == Some(2));
        let channels = if channel_axis.is_some() { 2 } else { 1 };
        let is_other = |axis: &usize| *axis != time_axis && Some(*axis) != channel_axis;
        let mut others = (0..sizes.len()).filter(is_other).map(|axis| sizes[axis]);
        let is_sound = sizes.len() <= 3 && others.all(|size| size.is_none_or(|size| size == 1));
        is_sound.then_some(Self { rank: sizes.len(), time_axis, channel_axis, channels })
    }

    fn shape(&self, length: usize) -> Vec<usize> {
        let size = |axis| match axis {
            _ if axis == self.time_axis => length,
            _ if Some(axis) == self.channel_axis => self.channels,
            _ => 1,
        };
        (0..self.rank).map(size).collect()
    }

    fn arrange(&self, sound: &Sound) -> Vec<f32> {
        if self.channel_axis < Some(self.time_axis) {
            return sound.channels.concat();
        }
        (0..sound.len()).flat_map(|at| sound.channels.iter().map(move |it| it[at])).collect()
    }
}

fn given_rate(inputs: &Inputs) -> Option<u32> {
    let (_, value) = inputs.iter().find(|(name, _)| SAMPLE_RATE.contains(&name.as_str()))?;
    value.as_tensor()?.cast(DataType::Uint32).ok()?.as_slice().ok()?.first().copied()
}

fn mix(sound: &Sound) -> Vec<f32> {
    let sum = |at: usize| sound.channels.iter().map(|channel| channel[at]).sum::<f32>();
    (0..sound.len()).map(|at| sum(at) / sound.channels.len() as f32).collect()
}

fn resample(sound: &Sound, rate: u32) -> Result<Sound> {
    for rate in [sound.rate, rate] {
        ensure!(RATES.contains(&rate), "cannot resample at {rate} Hz: the range is {RATES:?}");
    }
    let ratio = f64::from(rate) / f64::from(sound.rate);
    check_size(DataType::Float32, &[sound.channels.len(), (sound.len() as f64 * ratio) as usize])?;
    let filter = SincInterpolationParameters {
        sinc_len: 256,
        f_cutoff: None,
        interpolation: SincInterpolationType::Linear,
        oversampling_factor: 256,
        window: WindowFunction::BlackmanHarris2,
    };
    let mut resampler = Async::new_sinc(ratio, 1.0, &filter, 1024, 1, FixedAsync::Input)?;
    let resampled = |channel: &Vec<f32>| {
        let samples = InterleavedSlice::new(channel, 1, channel.len())?;
        Ok(resampler.process_all(&samples, channel.len(), None)?.take_data())
    };
    Ok(Sound { channels: sound.channels.iter().map(resampled).collect::<Result<_>>()?, rate })
}

/// To a mean of 0 and a variance of 1, with the epsilon of Transformers.
fn normalize(samples: &mut [f32]) {
    let average = |term: &dyn Fn(f64) -> f64| {
        samples.iter().map(|&sample| term(sample.into())).sum::<f64>() / samples.len() as f64
    };
    let mean = average(&|sample| sample);
    let deviation = (average(&|sample| (sample - mean).powi(2)) + 1e-7).sqrt();
    samples
        .iter_mut()
        .for_each(|sample| *sample = ((f64::from(*sample) - mean) / deviation) as f32);
}
