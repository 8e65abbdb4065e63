//! Holds the sampler against the exact distribution.

use std::collections::BTreeMap;

use opweave::Tier;

use super::*;

const PLAIN: Sampling =
    Sampling { temperature: 1.0, top_k: 0, top_p: 1.0, repetition_penalty: 1.0 };
/// The tokens that count as seen. The last is the previous one.
const SEEN: [u32; 3] = [3, 4100, 7];

/// Each token's probability, by sorting, in `f64`.
fn exact(logits: &[f32], sampling: Sampling) -> BTreeMap<usize, f64> {
    let penalty = sampling.repetition_penalty;
    let score = |(token, &logit): (usize, &f32)| match SEEN.contains(&(token as u32)) {
        true => (token, f64::from(if logit < 0.0 { logit * penalty } else { logit / penalty })),
        false => (token, f64::from(logit)),
    };
    let mut scores: Vec<_> = logits.iter().enumerate().map(score).collect();
    scores.retain(|&(_, score)| score > f64::NEG_INFINITY);
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    if let Some(&(_, last)) = scores.get(sampling.top_k.wrapping_sub(1)) {
        scores.retain(|&(_, score)| score >= last);
    }
    let top = scores[0].1;
    let weight = |score: f64| ((score - top) / f64::from(sampling.temperature)).exp();
    let total = |scores: &[(usize, f64)]| scores.iter().map(|it| weight(it.1)).sum::<f64>();
    let mut wanted = f64::from(sampling.top_p) * total(&scores);
    let reaches = |&&(_, score): &&(usize, f64)| {
        wanted -= weight(score);
        wanted <= 0.0
    };
    if let Some(&(_, last)) = scores.iter().find(reaches) {
        scores.retain(|&(_, score)| score >= last);
    }
    let total = total(&scores);
    scores.iter().map(|&(token, score)| (token, weight(score) / total)).collect()
}

/// A token for each of `rows` sequences with the same logits.
fn draw(sampler: &Sampler, logits: &Tensor, rows: usize, sampling: Sampling) -> Result<Vec<i64>> {
    let bytes = logits.as_bytes()?.repeat(rows);
    let tiled = Tensor::from_bytes(logits.dtype(), [rows, 1, logits.len()], bytes)?;
    let mut random = fastrand::Rng::with_seed(1);
    let draws: Vec<_> = (0..rows).map(|_| Draw::Random(random.u64(..))).collect();
    let previous = Tensor::from_vec([rows, 1], vec![i64::from(SEEN[2]); rows])?;
    let seen = (sampling.repetition_penalty != 1.0)
        .then(|| seen_in((0..rows).map(|_| &SEEN[..2]), logits.len()))
        .transpose()?;
    let choice = sampler.choose(tiled, previous, &draws, seen, sampling)?;
    Ok(choice.tokens.to_host()?.as_slice()?.to_vec())
}

fn row(logits: &[f32]) -> Result<Tensor> {
    Tensor::from_slice([logits.len()], logits)
}

/// Pearson's statistic, in standard deviations above its mean. Rare tokens are pooled.
fn deviation(tokens: &[i64], exact: &BTreeMap<usize, f64>) -> f64 {
    let mut counts = BTreeMap::<usize, f64>::new();
    tokens.iter().for_each(|&token| *counts.entry(token as usize).or_default() += 1.0);
    let excluded: Vec<_> = counts.keys().filter(|token| !exact.contains_key(token)).collect();
    assert!(excluded.is_empty(), "{excluded:?} should have been filtered out");

    let (mut statistic, mut cells, mut seen, mut expected) = (0.0, 0.0_f64, 0.0, 0.0);
    for (token, probability) in exact {
        seen += counts.get(token).unwrap_or(&0.0);
        expected += probability * tokens.len() as f64;
        if expected >= 10.0 {
            statistic += (seen - expected).powi(2) / expected;
            (cells, seen, expected) = (cells + 1.0, 0.0, 0.0);
        }
    }
    (statistic - cells) / (2.0 * cells).sqrt()
}

#[test]
fn frequencies_are_those_of_the_exact_distribution() -> Result<()> {
    // Likely tokens in both parts, over a tail that has a third of the probability.
    let mut random = fastrand::Rng::with_seed(2);
    let mut logits: Vec<f32> = (0..4200).map(|_| random.f32() * 2.0 - 7.0).collect();
    for (rank, token) in [3, 4100, 7, 4199, 0, 4095, 4096, 256, 999, 2048].into_iter().enumerate() {
        logits[token] = 2.0 - 0.35 * rank as f32;
    }
    (logits[5], logits[6]) = (f32::NAN, f32::NEG_INFINITY);

    let sampler = Sampler::new(&Device::shared()?)?;
    let all = Sampling { temperature: 1.4, top_k: 8, top_p: 0.8, repetition_penalty: 1.7 };
    for (dtype, sampling) in [
        (DataType::Float32, PLAIN),
        (DataType::Float32, Sampling { temperature: 0.6, top_p: 0.9, ..PLAIN }),
        (DataType::Float16, Sampling { temperature: 2.0, top_k: 6, ..PLAIN }),
        (DataType::Float16, all),
    ] {
        let logits = row(&logits)?.cast(dtype)?;
        let exact = exact(logits.cast(DataType::Float32)?.as_slice()?, sampling);
        let deviation = deviation(&draw(&sampler, &logits, 3000, sampling)?, &exact);
        assert!(deviation < 4.0, "{dtype} with {sampling:?} is off by {deviation}");
    }
    Ok(())
}

#[test]
fn thresholds_part_neighbouring_floats_and_keep_ties() -> Result<()> {
    let sampler = Sampler::new(&Device::builder().tier(Tier::Baseline).open()?)?;
    for start in [3.0_f32, -3.0, -1e-3] {
        let rising = std::iter::successors(Some(start), |score| Some(score.next_up()));
        let mut logits: Vec<_> = rising.take(300).collect();
        logits[0] = logits[297];
        // Noise that dwarfs the differences makes every token that is left turn up.
        for (top_k, top_p, left) in [
            (2, 1.0, &[298, 299][..]),
            (3, 1.0, &[0, 297, 298, 299]),
            (0, 4.5 / 300.0, &[0, 296, 297, 298, 299]),
            (5, 0.3, &[298, 299]),
            (0, 0.0, &[299]),
        ] {
            let mut tokens =
                draw(&sampler, &row(&logits)?, 100, Sampling { top_k, top_p, ..PLAIN })?;
            tokens.sort();
            tokens.dedup();
            assert_eq!(tokens, left, "from {start}, top-k {top_k} and top-p {top_p}");
        }
    }
    Ok(())
}

#[test]
fn greedy_takes_the_first_of_the_best_in_a_large_vocabulary() -> Result<()> {
    let (sampler, greedy) =
        (Sampler::new(&Device::shared()?)?, Sampling { temperature: 0.0, ..PLAIN });
    let mut logits = vec![-2.0; 262_147];
    (logits[9], logits[200_000], logits[262_146]) = (f32::NAN, -1.0, -1.0);
    assert_eq!(draw(&sampler, &row(&logits)?, 2, greedy)?, [200_000; 2]);
    logits[262_146] = f32::INFINITY;
    assert_eq!(draw(&sampler, &row(&logits)?, 2, greedy)?, [262_146; 2]);
    logits.fill(f32::NAN);
    assert_eq!(draw(&sampler, &row(&logits)?, 2, greedy)?, [-1; 2]);
    Ok(())
}
