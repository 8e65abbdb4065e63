//! Exact sampling without a sort.
//!
//! Top-k and top-p each keep the tokens from some score up. That score is found byte by byte, with
//! a histogram for each byte. The tokens that are left then race: each adds Gumbel noise to its
//! score, and the highest sum wins, which it does with the token's probability.

use opweave::kernel;
use opweave::kernel::{Context, DataType, Dispatch, Expr, Host, Result, Template, Tensor};
use opweave::kernel::{bail, ensure};

macro_rules! template {
    ($name:literal) => {
        Template::new(
            concat!("sample_", $name),
            concat!(include_str!("shared.wgsl.tera"), include_str!(concat!($name, ".wgsl.tera"))),
        )
    };
}

static TALLY: Template = template!("tally");
static RACE: Template = template!("race");
static WINNER: Template = template!("winner");

/// The scores that a workgroup reads. `shared.wgsl.tera` has it too.
const PART: usize = 4096;
const BINS: usize = 256;

/// The next token of each sequence, and `seen` with the `previous` tokens, unless it is empty.
#[kernel(domain = "opweave.generate", since = 1, types = [f16, bf16, f32])]
fn sample(
    cx: &mut Context,
    logits: Tensor,
    previous: Tensor,
    draws: Tensor,
    seen: Tensor,
    settings: Host<Vec<f32>>,
) -> Result<(Tensor, Tensor)> {
    let &[temperature, top_k, top_p, penalty] = &settings[..] else {
        bail!("the sampler has four settings")
    };
    let (rows, vocabulary) = (previous.shape().elements(), *logits.shape().last().unwrap_or(&0));
    ensure!(
        vocabulary > 0 && logits.shape().elements() == rows * vocabulary,
        InvalidModel,
        "the model's logits for {rows} tokens have the shape {}",
        logits.shape()
    );
    let logits = cx.reshape(&logits, [rows, vocabulary])?;
    let (scores, seen) = match seen.shape().elements() {
        0 => (logits, seen),
        _ => penalize(cx, &logits, &previous, &seen, penalty)?,
    };

    let field = Field { scores, draws, rows, vocabulary };
    let mut last = None;
    if temperature > 0.0 && top_k > 0.0 && top_k < vocabulary as f32 {
        last = field.search(cx, last, &Goal::Count(top_k))?;
    }
    if temperature > 0.0 && top_p < 1.0 {
        let leaders = field.race(cx, None, 0.0)?;
        last = field.search(cx, last, &Goal::Mass { share: top_p, temperature, leaders })?;
    }
    let leaders = field.race(cx, last.as_ref(), temperature)?;
    let [tokens] = (field.dispatch(cx, &WINNER, None))
        .input("leaders", leaders)
        .input("draws", &field.draws)
        .output("tokens", previous.shape(), DataType::Int32)
        .workgroups(rows)
        .run()?;
    Ok((cx.map(tokens.expr().cast(previous.dtype()))?, seen))
}

fn penalize(
    cx: &mut Context,
    logits: &Tensor,
    previous: &Tensor,
    seen: &Tensor,
    penalty: f32,
) -> Result<(Tensor, Tensor)> {
    let previous = previous.expr().cast(DataType::Int32);
    let is_previous = Expr::coordinate(logits.shape(), 1).cast(DataType::Int32).eq(previous);
    let (is_seen, logit) = (seen.expr() | is_previous, logits.expr().cast(DataType::Float32));
    let penalized = logit.lt(0).select(&logit * penalty, &logit / penalty);
    Ok((cx.map(is_seen.select(penalized, logit))?, cx.map(is_seen)?))
}

/// The tokens that compete, in a row for each sequence.
struct Field {
    scores: Tensor,
    draws: Tensor,
    rows: usize,
    vocabulary: usize,
}

/// What the tokens from a threshold up must reach together.
enum Goal {
    Count(f32),
    /// A share of the probability. The best of the `leaders` scales the exponentials.
    Mass {
        share: f32,
        temperature: f32,
        leaders: Tensor,
    },
}

/// The histograms of one byte. The next dispatch reads off them what that byte of the threshold is.
struct Tally {
    histograms: Tensor,
    search: Tensor,
    shift: usize,
    /// How much of the histograms' total is wanted, beside what `search` says.
    share: f32,
}

impl Field {
    /// Looks for a threshold among the tokens that the `last` search has left.
    fn search(
        &self,
        cx: &mut Context,
        mut last: Option<Tally>,
        goal: &Goal,
    ) -> Result<Option<Tally>> {
        // The last byte of a narrow float is zero once it has been widened.
        let bytes = if self.scores.dtype() == DataType::Float32 { 4 } else { 3 };
        for (byte, shift) in [24_usize, 16, 8, 0].into_iter().enumerate().take(bytes) {
            let dispatch = self.dispatch(cx, &TALLY, last.as_ref());
            let (dispatch, count, share) = match *goal {
                Goal::Count(count) => (dispatch.constant("weighs", false), count, 0.0),
                Goal::Mass { share, temperature, ref leaders } => {
                    let dispatch = dispatch.constant("weighs", true).input("leaders", leaders);
                    (dispatch.uniform("temperature", temperature), 0.0, share)
                }
            };
            let [histograms, search] = (self.over_scores(dispatch))
                .uniform("shift", shift)
                .uniform("wanted", count)
                .output("histograms", [self.rows, self.parts(), BINS], DataType::Float32)
                .output("search", [self.rows, 3], DataType::Uint32)
                .run()?;
            let share = if byte == 0 { share } else { 0.0 };
            last = Some(Tally { histograms, search, shift, share });
        }
        Ok(last)
    }

    /// The key and the token that lead each part, among those that the `last` search has left.
    fn race(&self, cx: &mut Context, last: Option<&Tally>, temperature: f32) -> Result<Tensor> {
        let dispatch = self.dispatch(cx, &RACE, last).constant("is_random", temperature > 0.0);
        let dispatch = match temperature > 0.0 {
            true => dispatch.input("draws", &self.draws).uniform("temperature", temperature),
            false => dispatch,
        };
        let shape = [self.rows, self.parts(), 2];
        let [leaders] =
            self.over_scores(dispatch).output("leaders", shape, DataType::Uint32).run()?;
        Ok(leaders)
    }

    /// With what `shared.wgsl.tera` needs. A model has one vocabulary, so `parts` can be a constant.
    fn dispatch<'cx>(
        &self,
        cx: &'cx mut Context,
        template: &'static Template,
        last: Option<&Tally>,
    ) -> Dispatch<'cx> {
        let dispatch = cx.dispatch(template).constant("parts", self.parts());
        let Some(last) = last else { return dispatch.constant("follows", false) };
        (dispatch.constant("follows", true))
            .input("last_histograms", &last.histograms)
            .input("last_search", &last.search)
            .uniform("last_shift", last.shift)
            .uniform("last_share", last.share)
    }

    fn over_scores<'cx>(&self, dispatch: Dispatch<'cx>) -> Dispatch<'cx> {
        (dispatch.input("scores", &self.scores))
            .uniform("vocabulary", self.vocabulary)
            .workgroups(self.rows * self.parts())
    }

    fn parts(&self) -> usize {
        self.vocabulary.div_ceil(PART)
    }
}
