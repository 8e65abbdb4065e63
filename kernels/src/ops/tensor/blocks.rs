//! Operators that trade an image's channels for its height and width.

use opweave_macros::Named;

use crate::record::prelude::*;

/// How the pixels of a block and the channels are nested in the depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum BlockOrder {
    /// The channel is innermost.
    Dcr = 0,
    /// The channel is outermost.
    Crd = 1,
}

#[kernel(domain = "ai.onnx", since = 1)]
pub(crate) fn depth_to_space(
    cx: &mut Context,
    input: Tensor,
    #[attr(name = "blocksize")] block: usize,
    #[attr(default = BlockOrder::Dcr)] mode: BlockOrder,
) -> Result<Tensor> {
    let [batch, depth, height, width] = image_sizes(&input)?;
    let channels = whole_blocks(whole_blocks(depth, block)?, block)?;
    let (apart, order) = match mode {
        BlockOrder::Dcr => ([batch, block, block, channels, height, width], [0, 3, 4, 1, 5, 2]),
        BlockOrder::Crd => ([batch, channels, block, block, height, width], [0, 1, 4, 2, 5, 3]),
    };
    let moved = cx.reshape(&input, apart)?.permute(&order)?;
    cx.reshape(&moved, [batch, channels, height * block, width * block])
}

#[kernel(domain = "ai.onnx", since = 1)]
fn space_to_depth(
    cx: &mut Context,
    input: Tensor,
    #[attr(name = "blocksize")] block: usize,
    #[attr(default = BlockOrder::Dcr)] mode: BlockOrder,
) -> Result<Tensor> {
    let [batch, channels, height, width] = image_sizes(&input)?;
    let (height, width) = (whole_blocks(height, block)?, whole_blocks(width, block)?);
    let order = match mode {
        BlockOrder::Dcr => [0, 3, 5, 1, 2, 4],
        BlockOrder::Crd => [0, 1, 3, 5, 2, 4],
    };
    let moved =
        cx.reshape(&input, [batch, channels, height, block, width, block])?.permute(&order)?;
    cx.reshape(&moved, [batch, channels * block * block, height, width])
}

fn image_sizes(x: &Tensor) -> Result<[usize; 4]> {
    x.shape()[..].try_into().map_err(|_| error!("the input {x:?} does not have 4 axes"))
}

fn whole_blocks(size: usize, block: usize) -> Result<usize> {
    ensure!(block > 0 && size.is_multiple_of(block), "cannot divide {size} into blocks of {block}");
    Ok(size / block)
}
