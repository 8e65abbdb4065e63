//! Which of an input's axes are an image's channels, rows and columns.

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
                let order = chosen.map_or_else(|| order_of(first, last), Ok)?;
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

fn order_of(first: &Dim, last: &Dim) -> Result<Order> {
    let is_channels = |dim: &Dim| match dim {
        Dim::Named(name) => {
            name.to_lowercase().contains("channel") || name.eq_ignore_ascii_case("c")
        }
        _ => matches!(fixed(dim), Some(1 | 3 | 4)),
    };
    match (is_channels(first), is_channels(last)) {
        (true, false) => Ok(Order::Nchw),
        (false, true) => Ok(Order::Nhwc),
        (false, false) if fixed(first).and(fixed(last)).is_some() => {
            bail!("no axis has the 1, 3 or 4 channels of an image")
        }
        _ => {
            bail!("that does not tell where the channels are; give --layout nchw or --layout nhwc")
        }
    }
}
