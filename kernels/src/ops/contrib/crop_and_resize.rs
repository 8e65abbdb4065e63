//! TensorFlow's way to cut boxes out of images.

use crate::primitives::{Interpolation, Tap, interpolate};
use crate::record::prelude::*;

/// A box is `[top, left, bottom, right]`, where 0 and 1 are the centres of the outermost pixels.
#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn crop_and_resize(
    cx: &mut Context,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    crop_size: Host<Shape>,
    #[attr(default = 0.0)] extrapolation_value: f32,
    #[attr(default = "bilinear")] mode: &str,
) -> Result<Tensor> {
    let mode = Interpolation::from_any_name(&mode.to_ascii_lowercase())?;
    ensure!(mode != Interpolation::Cubic, InvalidModel, "the mode must be bilinear or nearest");
    let (&[batch, channels, height, width], &[boxes, 4], &[rows, columns]) =
        (&x.shape()[..], &rois.shape()[..], &crop_size[..])
    else {
        bail!("cannot cut the boxes {rois:?} out of {x:?} at the size {}", *crop_size)
    };
    ensure!(height > 0 && width > 0, "{x:?} has no pixels");
    let shape = Shape::from([boxes, channels, rows, columns]).checked()?;
    let image = cx.reshape(&batch_indices, [boxes, 1, 1, 1])?.expr().checked_id(batch);
    let mut axes = vec![Tap::exactly(image), Tap::exactly(Expr::coordinate(&shape, 1))];
    let mut is_inside = Expr::from(true);
    for axis in [2, 3] {
        let edge = |at| Result::<_>::Ok(rois.pick(1, at)?.padded_rank(0, 3).expr().widened());
        let (start, end, last) = (edge(axis - 2)?, edge(axis)?, x.shape()[axis] - 1);
        let place = match shape[axis].saturating_sub(1) {
            0 => (start + end) * 0.5 * last,
            steps => {
                // Rounding must not push the last sample out of the image.
                let (index, step) =
                    (Expr::coordinate(&shape, axis), (&end - &start) * last / steps);
                index.eq(steps).select(end * last, start * last + index.cast(step.dtype()) * step)
            }
        };
        is_inside = is_inside & place.ge(0) & place.le(last);
        axes.push(match mode {
            Interpolation::Nearest => Tap::nearest(&(place + 0.5).floor()),
            _ => Tap::linear(&place),
        });
    }
    let sample = interpolate(&x, &axes, x.dtype().widened());
    cx.map(is_inside.select(sample, extrapolation_value).cast(x.dtype()).broadcast(&shape))
}
