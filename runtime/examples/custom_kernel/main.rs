//! Lets heat spread over a plate, with an operator that opweave does not have.
//!
//! `model.py` made the model. `operators.md` is the table of this folder's kernels.

mod kernels;

use opweave::{Model, Result, Session, Tensor};

const MODEL: &[u8] = include_bytes!("heat.onnx");
const ROWS: usize = 3;
const COLUMNS: usize = 5;

fn main() -> Result<()> {
    let session = session()?;
    let mut plate = hot_spots()?;
    for step in 1..=3 {
        plate = spread(&session, plate)?;
        println!("After step {step}:");
        for row in plate.as_slice::<f32>()?.chunks(COLUMNS) {
            println!("{row:6.2?}");
        }
    }
    Ok(())
}

fn session() -> Result<Session> {
    let builder = Session::builder().kernel(kernels::laplacian::KERNEL);
    builder.build(Model::from_bytes(MODEL)?)
}

/// A cold plate, heated in one corner and at one inner point.
fn hot_spots() -> Result<Tensor> {
    let mut plate = [[0.0_f32; COLUMNS]; ROWS];
    plate[0][0] = 8.0;
    plate[1][3] = 64.0;
    Tensor::from_slice([ROWS, COLUMNS], plate.as_flattened())
}

fn spread(session: &Session, plate: Tensor) -> Result<Tensor> {
    session.run([("before", plate)])?.tensor("after").cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_neighbour_gets_an_eighth_of_the_heat() -> Result<()> {
        let expected: [[f32; COLUMNS]; ROWS] =
            [[6.0, 1.0, 0.0, 8.0, 0.0], [1.0, 0.0, 8.0, 32.0, 8.0], [0.0, 0.0, 0.0, 8.0, 0.0]];
        let plate = spread(&session()?, hot_spots()?)?;
        assert_eq!(plate.shape(), [ROWS, COLUMNS]);
        assert_eq!(plate.as_slice::<f32>()?, expected.as_flattened());
        Ok(())
    }

    #[test]
    fn built_in_operators_fuse_into_the_kernel() -> Result<()> {
        let steps = session()?.explain([("before", hot_spots()?)])?;
        assert_eq!(steps.iter().map(|step| step.name()).collect::<Vec<_>>(), ["laplacian"]);
        Ok(())
    }

    #[test]
    fn the_model_needs_the_kernel() -> Result<()> {
        let error = Session::builder().build(Model::from_bytes(MODEL)?).unwrap_err();
        assert!(error.to_string().contains("com.example Laplacian"), "{error}");
        Ok(())
    }
}
