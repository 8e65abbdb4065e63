//! ONNX Runtime's operators for the first layer of a BERT: a normalized sum of embeddings.

use crate::ops::nn::normalization::Layer;
use crate::ops::quantized::qlinear::dequantize;
use crate::primitives::{Quantization, Reduction, reduce};
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1, types = [i32, i64])]
fn embed_layer_normalization(
    cx: &mut Context,
    input_ids: Tensor,
    segment_ids: Option<Tensor>,
    word_embedding: Tensor,
    position_embedding: Tensor,
    segment_embedding: Option<Tensor>,
    gamma: Tensor,
    beta: Tensor,
    mask: Option<Tensor>,
    position_ids: Option<Tensor>,
    #[attr(default = 1e-12)] epsilon: f32,
    #[attr] _mask_index_type: Option<i64>,
) -> Result<(Tensor, Tensor, Tensor)> {
    let embedding = Embedding {
        words: Table::plain(word_embedding),
        positions: Table::plain(position_embedding),
        segments: segment_embedding.map(Table::plain),
    };
    let sum = embedding.add_up(cx, &input_ids, position_ids, segment_ids)?;
    let output = Layer::new(sum.clone(), -1, true, epsilon)?.apply(cx, &gamma, Some(&beta))?;
    Ok((output, count_tokens(cx, &input_ids, mask)?, cx.map(sum.expr().cast(gamma.dtype()))?))
}

#[kernel(domain = "com.microsoft", since = 1, types = [i32, i64])]
fn q_embed_layer_normalization(
    cx: &mut Context,
    input_ids: Tensor,
    segment_ids: Option<Tensor>,
    words: Tensor,
    positions: Tensor,
    segments: Option<Tensor>,
    gamma: Tensor,
    beta: Tensor,
    mask: Option<Tensor>,
    word_scale: Tensor,
    position_scale: Tensor,
    segment_scale: Option<Tensor>,
    gamma_scale: Tensor,
    beta_scale: Tensor,
    word_zero_point: Tensor,
    position_zero_point: Tensor,
    segment_zero_point: Option<Tensor>,
    gamma_zero_point: Tensor,
    beta_zero_point: Tensor,
    #[attr(default = 1e-12)] epsilon: f32,
) -> Result<(Tensor, Tensor)> {
    let segments = segments.zip(segment_scale);
    let embedding = Embedding {
        words: Table::quantized(words, &word_scale, Some(&word_zero_point))?,
        positions: Table::quantized(positions, &position_scale, Some(&position_zero_point))?,
        segments: segments
            .map(|(codes, scale)| Table::quantized(codes, &scale, segment_zero_point.as_ref()))
            .transpose()?,
    };
    let sum = embedding.add_up(cx, &input_ids, None, segment_ids)?;
    let gamma = dequantize(cx, &gamma, &gamma_scale, Some(gamma_zero_point))?;
    let beta = dequantize(cx, &beta, &beta_scale, Some(beta_zero_point))?;
    let output = Layer::new(sum, -1, true, epsilon)?.apply(cx, &gamma, Some(&beta))?;
    Ok((output, count_tokens(cx, &input_ids, mask)?))
}

struct Embedding {
    words: Table,
    positions: Table,
    segments: Option<Table>,
}

impl Embedding {
    /// The sum of each token's rows. Narrow floats give `float32`.
    fn add_up(
        &self,
        cx: &mut Context,
        words: &Tensor,
        positions: Option<Tensor>,
        segments: Option<Tensor>,
    ) -> Result<Tensor> {
        let (&[_, length], &[_, hidden]) = (&words.shape()[..], &self.words.rows.shape()[..])
        else {
            bail!("cannot embed {words:?} in {:?}", self.words.rows)
        };
        // A map for each table, since together they and their indices may exhaust the bindings.
        let mut look_up = |table: &Table, ids: &Tensor| {
            cx.map(table.look_up(&ids.broadcast_to(words.shape())?, hidden)?)
        };
        let positions = positions.map_or_else(|| Tensor::indices([length]), Ok)?;
        let mut sum = look_up(&self.words, words)?.expr() + look_up(&self.positions, &positions)?;
        match (&self.segments, segments) {
            (Some(table), Some(ids)) => sum = sum + look_up(table, &ids)?,
            (None, None) => {}
            _ => bail!("segment_ids and segment_embedding must come together"),
        }
        cx.map(sum)
    }
}

struct Table {
    rows: Tensor,
    quantization: Option<Quantization>,
}

impl Table {
    fn plain(rows: Tensor) -> Self {
        Self { rows, quantization: None }
    }

    fn quantized(rows: Tensor, scale: &Tensor, zero_point: Option<&Tensor>) -> Result<Self> {
        Ok(Self { rows, quantization: Some(Quantization::per_tensor(scale, zero_point)?) })
    }

    fn look_up(&self, ids: &Tensor, hidden: usize) -> Result<Expr> {
        let fits = self.rows.rank() == 2 && self.rows.shape()[1] == hidden;
        ensure!(fits, "{:?} is no table of rows of {hidden}", self.rows);
        let row = ids.padded_rank(0, 1).expr().checked_id(self.rows.shape()[0]);
        let found = self.rows.at(&[row, Expr::coordinate(&[hidden], 0)]);
        Ok(match &self.quantization {
            Some(quantization) => quantization.dequantize(found),
            None => found.widened(),
        })
    }
}

/// How many tokens `mask` leaves in each row of the matrix `ids`: 0 if there is no mask.
fn count_tokens(cx: &mut Context, ids: &Tensor, mask: Option<Tensor>) -> Result<Tensor> {
    let Some(mask) = mask else { return Tensor::full(&ids.shape()[..1], DataType::Int32, 0) };
    let is_token = mask.broadcast_to(ids.shape())?.expr().eq(1);
    reduce(cx, is_token.cast(DataType::Int32), &[false, true], Reduction::Sum)?.pick(1, 0)
}
