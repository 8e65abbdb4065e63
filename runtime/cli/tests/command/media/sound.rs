//! WAV files, and how they are fitted to a model.

use std::f64::consts::TAU;
use std::io::Cursor;

use hound::{SampleFormat, WavSpec, WavWriter};
use opweave::DataType;
use serde_json::json;

use super::{assert_near, flat, output};
use crate::onnx::{echo, graph, input, model};
use crate::scratch::Scratch;

/// Samples of 32 bits are floats.
fn wav(channels: u16, sample_rate: u32, bits_per_sample: u16, samples: &[f64]) -> Vec<u8> {
    let is_float = bits_per_sample == 32;
    let sample_format = if is_float { SampleFormat::Float } else { SampleFormat::Int };
    let mut bytes = Cursor::new(Vec::new());
    let spec = WavSpec { channels, sample_rate, bits_per_sample, sample_format };
    let mut writer = WavWriter::new(&mut bytes, spec).unwrap();
    for &sample in samples {
        match is_float {
            true => writer.write_sample(sample as f32),
            false => writer.write_sample((sample * f64::from(1 << (bits_per_sample - 1))) as i32),
        }
        .unwrap();
    }
    writer.finalize().unwrap();
    bytes.into_inner()
}

const SAMPLES: [f64; 4] = [0.5, -0.25, -1.0, 0.0];

#[test]
fn every_depth_gives_the_same_samples() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["batch", "length"]));
    for bits in [8, 16, 24, 32] {
        scratch.write("x.wav", wav(1, 16_000, bits, &SAMPLES));
        assert_eq!(output(&scratch, "-i x.wav")["values"], json!([SAMPLES]), "{bits} bits");
    }
}

#[test]
fn a_wav_from_a_pipe_need_not_know_its_length() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["length"]));
    let mut streamed = wav(1, 16_000, 16, &SAMPLES);
    streamed[4..8].fill(0xff);
    streamed[40..44].fill(0xff);
    scratch.write("x.wav", streamed);
    assert_eq!(output(&scratch, "-i x.wav")["values"], json!(SAMPLES));
}

#[test]
fn stereo_is_mixed_unless_the_model_takes_it() {
    for (dtype, dims, values) in [
        (DataType::Float32, &["1", "1", "n"][..], json!([[[0.125, -0.5]]])),
        (DataType::Float32, &["2", "n"], json!([[0.5, -1.0], [-0.25, 0.0]])),
        (DataType::Int16, &["n", "2"], json!([[16384, -8192], [-32768, 0]])),
    ] {
        let scratch = Scratch::with_model(echo(dtype, dims));
        scratch.write("x.wav", wav(2, 16_000, 16, &SAMPLES));
        assert_eq!(output(&scratch, "-i x.wav")["values"], values);
    }
}

#[test]
fn resampling_keeps_a_tone_and_drops_what_the_new_rate_cannot_hold() {
    let inputs = [input("x", DataType::Float32, &["n"]), input("sr", DataType::Int64, &[])];
    let scratch = Scratch::with_model(model(graph(&[], &inputs, &["x"])));
    let tone = |hertz: f64, at: usize, rate: f64| 0.4 * (TAU * hertz * at as f64 / rate).sin();
    let both = |at| tone(100.0, at, 44_100.0) + tone(12_000.0, at, 44_100.0);
    scratch.write("x.wav", wav(1, 44_100, 32, &Vec::from_iter((0..4410).map(both))));

    let samples = flat(&output(&scratch, "-i x.wav -i sr=16000")["values"]);
    assert_eq!(samples.len(), 1600);
    // The filter may shift the sound by up to a sample, in which this tone changes by 0.016.
    assert!((100..1500).all(|at| (samples[at] - tone(100.0, at, 16_000.0)).abs() < 0.016));
}

#[test]
fn a_preprocessor_config_normalizes_and_a_mask_is_filled() {
    let dims = ["batch", "length"];
    let inputs =
        [input("x", DataType::Float32, &dims), input("attention_mask", DataType::Int32, &dims)];
    let scratch = Scratch::with_model(model(graph(&[], &inputs, &["x", "attention_mask"])));
    scratch.write("x.wav", wav(1, 8_000, 16, &[0.75, 0.25]));
    let config = json!({"do_normalize": true, "feature_size": 1, "sampling_rate": 8000});
    scratch.write("preprocessor_config.json", config.to_string());
    let outputs = &scratch.json("run model.onnx -i x.wav")["outputs"];
    assert_near(&outputs[0], &[1.0, -1.0], 1e-5);
    assert_eq!(outputs[1]["values"], json!([[1, 1]]));

    scratch.write("preprocessor_config.json", r#"{"feature_size": 80}"#);
    scratch.fails("run model.onnx -i x.wav", "a spectrogram of 80 bands");
}

#[test]
fn a_sound_that_does_not_fit_is_refused() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["1", "512"]));
    let whole = wav(1, 16_000, 16, &SAMPLES);
    for (file, cause) in [
        (whole.clone(), "has 4 samples at 16000 Hz"),
        (whole[..whole.len() - 2].to_vec(), "truncated"),
        (wav(1, 16_000, 16, &[]), "no samples"),
        (wav(1, 1, 16, &SAMPLES), "cannot resample at 1 Hz"),
    ] {
        scratch.write("x.wav", file);
        scratch.fails("run model.onnx -i x.wav --sample-rate 16000", cause);
    }
}
