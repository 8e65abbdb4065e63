//! Kernels that compute on the host, and those that are put together while the program runs.

use std::sync::atomic::{AtomicUsize, Ordering};

use opweave::kernel::{Arity, Array, Attribute, Context, Harness, Kernel, Result, Tensor};
use opweave::{Model, RunOptions, Session, kernel};

use crate::model::{floats, open};
use crate::onnx::{self, node};
use crate::quoted::sorted;

#[test]
fn slices_come_in_row_major_order_whatever_the_view() -> Result<()> {
    Harness::new(sorted::KERNEL).against(|[x]| {
        let mut values = x.to_vec();
        values.sort_by(f64::total_cmp);
        Array::new(x.shape(), values)
    })
}

#[test]
fn the_report_names_each_wait() -> Result<()> {
    let sort = |from, to| node("Sorted", &[from], to).in_domain("com.example").named(to);
    let nodes =
        [node("Neg", &["x"], "a"), sort("a", "b"), node("Mul", &["b", "x"], "c"), sort("c", "y")];
    let model = Model::from_bytes(onnx::from_x_to_y(&nodes).importing("com.example", 1).0)?;
    let session = Session::builder().kernel(sorted::KERNEL).build(model)?;

    let x = floats(&[1, 3], &[1.0, 3.0, 2.0]);
    let (outputs, report) = session.measure([("x", x)], &RunOptions::new())?;
    assert_eq!(outputs.tensor("y")?.as_slice::<f32>()?, [-6.0, -3.0, -2.0]);
    assert_eq!(report.waits().map(|(node, _)| node).collect::<Vec<_>>(), ["b", "y"]);
    assert!(report.waits().all(|(_, time)| !time.is_empty() && time.end <= report.duration()));
    Ok(())
}

#[test]
fn a_host_kernel_is_called_in_every_run() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);

    #[kernel(domain = "com.example", since = 1)]
    fn counted(cx: &mut Context, x: Tensor) -> Result<Tensor> {
        let values = cx.values::<f32>(&x)?;
        CALLS.fetch_add(1, Ordering::Relaxed);
        Tensor::from_slice(x.shape(), &values)
    }

    let x = floats(&[1], &[1.0]);
    let session = open(&[counted::KERNEL], "Counted", 1, std::slice::from_ref(&x))?;
    (0..3).try_for_each(|_| session.run([("x0", &x)]).map(drop))?;
    assert_eq!(CALLS.load(Ordering::Relaxed), 3);
    Ok(())
}

#[test]
fn a_built_kernel_is_like_a_declared_one() -> Result<()> {
    let builder = Kernel::builder("com.example", "ScaledSum", 1).accept("f32")?.accept("int32")?;
    let builder = builder.input("first", Arity::Required).input("rest", Arity::Variadic);
    let kernel = builder.attribute("times", true).build(|cx, inputs, attributes| {
        let [Some(Attribute::Int(times))] = attributes else { unreachable!() };
        let sum = inputs.iter().flatten().map(Tensor::expr).reduce(|sum, term| sum + term);
        Ok(vec![cx.map(sum.unwrap() * *times)?])
    })?;
    let harness = || Harness::new(kernel).shapes(|[length]| [[length]; 3]);
    harness().attribute("times", 3).elementwise(|[a, b, c]| 3.0 * (a + b + c))?;

    let error = harness().elementwise(|[a, _, _]| a).unwrap_err().to_string();
    assert!(error.ends_with(r#"the required attribute "times" is missing"#), "{error}");
    Ok(())
}
