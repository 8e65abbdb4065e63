//! Reads ten drawn digits with a small convolutional network, and prints what it sees under each.
//!
//! `train.py` made the model and the drawings. Redraw one in `digits.txt` to try your own hand.

use std::process::ExitCode;

use opweave::{LogLevel, Model, Result, Session, Tensor};

const MODEL: &[u8] = include_bytes!("digits.onnx");
const DRAWINGS: &str = include_str!("digits.txt");
const SIDE: usize = 16;
const DIGITS: usize = 10;

/// Rows of pixels: `true` for ink.
type Drawing = [[bool; SIDE]; SIDE];

struct Reading {
    digit: usize,
    probability: f32,
}

fn main() -> ExitCode {
    opweave::log_to_stderr(LogLevel::Warning);
    match demo() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn demo() -> Result<()> {
    let session = Session::builder().build(Model::from_bytes(MODEL)?)?;
    let drawings = drawings();
    let readings = read(&session, &drawings)?;

    println!("A neural network reads these drawings on {}:", session.device().adapter().name());
    for (drawings, readings) in drawings.chunks(5).zip(readings.chunks(5)) {
        show(drawings, readings);
    }
    Ok(())
}

/// Runs all the drawings through the model as one batch.
fn read(session: &Session, drawings: &[Drawing]) -> Result<Vec<Reading>> {
    let pixels = drawings.iter().flatten().flatten().map(|&ink| f32::from(ink)).collect();
    let image = Tensor::from_vec([drawings.len(), 1, SIDE, SIDE], pixels)?;
    let outputs = session.run([("image", image)])?;
    let probabilities = outputs.tensor("probabilities")?.as_slice::<f32>()?;
    Ok(probabilities.chunks(DIGITS).filter_map(likeliest).collect())
}

fn likeliest(probabilities: &[f32]) -> Option<Reading> {
    let readings =
        (0..).zip(probabilities).map(|(digit, &probability)| Reading { digit, probability });
    readings.max_by(|a, b| a.probability.total_cmp(&b.probability))
}

fn drawings() -> Vec<Drawing> {
    let parse = |text: &str| {
        let mut drawing = Drawing::default();
        for (row, line) in drawing.iter_mut().zip(text.lines()) {
            for (pixel, character) in row.iter_mut().zip(line.chars()) {
                *pixel = character == '#';
            }
        }
        drawing
    };
    DRAWINGS.split("\n\n").map(parse).collect()
}

/// Prints drawings side by side, two rows of pixels to a line, so that a pixel is square.
fn show(drawings: &[Drawing], readings: &[Reading]) {
    println!();
    for row in (0..SIDE).step_by(2) {
        let pixels = drawings.iter().flat_map(|drawing| drawing[row].iter().zip(&drawing[row + 1]));
        let blocks = pixels.map(|pair| match pair {
            (true, true) => '█',
            (true, false) => '▀',
            (false, true) => '▄',
            (false, false) => ' ',
        });
        println!("{}", blocks.collect::<String>().trim_end());
    }
    for Reading { digit, probability } in readings {
        print!("{:^SIDE$}", format!("{digit} ({:.1}%)", probability * 100.0));
    }
    println!();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From ONNX Runtime's CPU provider, for the committed model and drawings.
    const PROBABILITIES: [f32; DIGITS] =
        [0.99328, 0.99887, 0.99843, 0.99894, 0.99103, 0.99193, 0.8639, 0.99842, 0.99527, 0.94972];

    #[test]
    fn reads_the_digits_zero_to_nine() -> Result<()> {
        let session = Session::builder().build(Model::from_bytes(MODEL)?)?;
        let readings = read(&session, &drawings())?;

        assert_eq!(readings.len(), DIGITS);
        for (drawn, Reading { digit, probability }) in readings.into_iter().enumerate() {
            assert_eq!(digit, drawn);
            assert!((probability - PROBABILITIES[drawn]).abs() < 1e-4, "{drawn}: {probability}");
        }
        Ok(())
    }
}
