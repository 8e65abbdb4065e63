//! Which of an input's axes are an image's channels, rows and columns.

use std::cmp::Ordering;

use anyhow::{Result, bail, ensure};
use opweave::Dim;

use super::options::Order;
use crate::inputs::declared::fixed;

pub struct Layout {
    /// How many axes of size 1 come first.
    batch_axes: usize,
    /// `None` for a grey image without an axis for its channel.
    order: Option<Order>,
    pub channels: usize,
    /// The width and the height, as far as the model fixes them.
    pub size: [Option<u32>; 2],
}

impl Layout {
    pub fn of(dims: Option<&[Dim]>, chosen: Option<Order>) -> Result<Self> {
        let dims = dims.unwrap_or(&[const { Dim::Unknown }; 4]);
        let (batch, order, channels, [height, width]) = match dims {
            [height, width] if fixed(height) > Some(1) => (&[][..], None, 1, [height, width]),
            // As Keras declares MNIST's digits.
            [batch, height, width] if fixed(batch).is_none() && fixed(width) > Some(4) => {
                (std::slice::from_ref(batch), None, 1, [height, width])
            }
            [batch @ .., first, middle, last] => {
                let order = chosen.map_or_else(|| order_of(first, middle, last), Ok)?;
                let (channels, size) = match order {
                    Order::Nchw => (first, [middle, last]),
                    Order::Nhwc => (last, [first, middle]),
                };
                (batch, Some(order), fixed(channels).unwrap_or(3), size)
            }
            _ => bail!("an image needs axes for its height and its width"),
        };
        ensure!(matches!(channels, 1 | 3 | 4), "an image has 1, 3 or 4 channels, not {channels}");
        let is_single = batch.iter().all(|dim| fixed(dim).is_none_or(|size| size == 1));
        ensure!(is_single, "that is several images; give them as a .npy file");
        let size =
            [width, height].map(|dim| fixed(dim).map(|it| it.try_into().unwrap_or(u32::MAX)));
        Ok(Self { batch_axes: batch.len(), order, channels, size })
    }

    pub fn has_channels_last(&self) -> bool {
        self.order == Some(Order::Nhwc)
    }

    pub fn shape(&self, [height, width]: [usize; 2]) -> Vec<usize> {
        let image: &[usize] = match self.order {
            None => &[height, width],
            Some(Order::Nchw) => &[self.channels, height, width],
            Some(Order::Nhwc) => &[height, width, self.channels],
        };
        [&vec![1; self.batch_axes], image].concat()
    }
}

/// Where both ends could be channels, fewer than four win, and then a square image.
fn order_of(first: &Dim, middle: &Dim, last: &Dim) -> Result<Order> {
    let evidence = |channels: &Dim, side: &Dim| {
        let is_square = side == middle;
        match channels {
            Dim::Named(name) if name.to_lowercase().contains("channel") => Some((true, is_square)),
            Dim::Named(name) if name.eq_ignore_ascii_case("c") => Some((true, is_square)),
            Dim::Fixed(size @ (1 | 3 | 4)) => Some((*size < 4, is_square)),
            _ => None,
        }
    };
    let (as_first, as_last) = (evidence(first, last), evidence(last, first));
    match as_first.cmp(&as_last) {
        Ordering::Greater => Ok(Order::Nchw),
        Ordering::Less => Ok(Order::Nhwc),
        Ordering::Equal if as_first.is_none() && fixed(first).and(fixed(last)).is_some() => {
            bail!("no axis has the 1, 3 or 4 channels of an image")
        }
        Ordering::Equal => {
            bail!("that does not tell where the channels are; give --layout nchw or --layout nhwc")
        }
    }
}
