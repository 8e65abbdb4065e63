//! The operators with which an exported Whisper finds the time of each word.

use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", since = 1)]
fn unfold_tensor(
    cx: &mut Context,
    input: Tensor,
    #[attr(default = -1)] dim: i64,
    #[attr] size: usize,
    #[attr(default = 1)] step: usize,
) -> Result<Tensor> {
    let axis = input.shape().axis(dim)?;
    let Some(steps) = input.shape()[axis].checked_sub(size).and_then(|rest| rest.checked_div(step))
    else {
        bail!("axis {axis} of {input:?} has no slices of {size} that are {step} apart")
    };
    let shape = Shape::join([&input.shape().with(axis, steps + 1), &[size]]).checked()?;
    let mut at = Expr::coordinates(&shape);
    at[axis] = &at[axis] * step.min(input.shape()[axis]) + &at[input.rank()];
    cx.map(input.at(&at[..input.rank()]).broadcast(&shape))
}

/// The rows and the columns of the cheapest path from the first element to the last.
#[kernel(domain = "com.microsoft", since = 1, types = [f32], note = "on the host")]
fn dynamic_time_warping(cx: &mut Context, input: Tensor) -> Result<Tensor> {
    let (&[rows, columns] | &[1, rows, columns]) = &input.shape()[..] else {
        bail!("{input:?} is not one matrix of costs")
    };
    ensure!(rows > 0 && columns > 0, "{input:?} has no path");
    let mut totals: Vec<f32> = cx.value(&input)?;
    for place in 1..totals.len() {
        let [row, column] = predecessor(&totals, columns, [place / columns, place % columns]);
        totals[place] += totals[row * columns + column];
    }
    let back = |&at: &[usize; 2]| (at != [0, 0]).then(|| predecessor(&totals, columns, at));
    let path: Vec<_> = std::iter::successors(Some([rows - 1, columns - 1]), back).collect();
    let along = |axis: usize| path.iter().rev().map(move |at| at[axis] as i64);
    cx.host_tensor([2, path.len()], DataType::Int32, along(0).chain(along(1)))
}

/// Where the path to an element comes from. Unless one neighbour is the cheapest, that is the left
/// one, as in Whisper.
fn predecessor(totals: &[f32], columns: usize, [row, column]: [usize; 2]) -> [usize; 2] {
    if row == 0 || column == 0 {
        return [row.saturating_sub(1), column.saturating_sub(1)];
    }
    let neighbours = [[row - 1, column - 1], [row - 1, column], [row, column - 1]];
    let [diagonal, above, left] = neighbours.map(|[row, column]| totals[row * columns + column]);
    if diagonal < above && diagonal < left {
        neighbours[0]
    } else if above < diagonal && above < left {
        neighbours[1]
    } else {
        neighbours[2]
    }
}
