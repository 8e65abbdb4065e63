//! A tensor that a kernel keeps from an earlier call is refused before it reaches a shader.

use std::cell::RefCell;

use opweave::kernel;
use opweave::kernel::{Context, Expr, Host, Result, Template, Tensor};

use crate::model::{floats, open, run};

thread_local! {
    static KEPT: RefCell<Option<Tensor>> = const { RefCell::new(None) };
}

static COPY: Template = Template::new(
    "copy",
    "{% <each_element> %}write_y(index, read_x(index));{% </each_element> %}",
);

/// Each way in which a kernel can come by a tensor, and can use one. Both take a vector.
const WAYS: [fn(&mut Context, &Tensor) -> Result<Tensor>; 10] = [
    |_, x| Ok(x.clone()),
    |_, x| x.narrow(0, 1, 2),
    |cx, x| cx.map(x),
    |cx, x| cx.map(-x.expr()),
    |cx, x| cx.map(x.at(&[Expr::coordinate(&[3], 0) * 2])),
    |cx, x| cx.reshape(&x.broadcast_to(&[2, x.shape()[0]])?, [2 * x.shape()[0]]),
    |cx, x| cx.sum(x, &[0]),
    |cx, x| cx.max(x, &[0]),
    |cx, x| cx.matmul(&x.unsqueeze(&[0])?, x),
    |cx, x| {
        let dispatch = cx.dispatch(&COPY).input("x", x).output("y", x.shape(), x.dtype());
        dispatch.threads(x.shape().elements()).run().map(|[y]| y)
    },
];

/// Uses the tensor that an earlier call has kept. Without one it keeps its own result.
#[kernel(domain = "com.example", since = 1)]
fn hoard(cx: &mut Context, x: Tensor, way: Host<i64>) -> Result<Tensor> {
    let kept = KEPT.with_borrow(Clone::clone);
    let y = WAYS[*way as usize](cx, kept.as_ref().unwrap_or(&x))?;
    KEPT.set(Some(y.clone()));
    Ok(y)
}

fn inputs(length: usize, way: usize) -> [opweave::Tensor; 2] {
    [floats(&[length], &vec![1.0; length]), opweave::Tensor::from_slice([], &[way as i64]).unwrap()]
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>) {
    let message = result.unwrap_err().to_string();
    assert!(message.starts_with(r#"node "mine""#), "{message}");
    assert!(message.contains("was kept from another trace"), "{message}");
}

#[test]
fn a_tensor_of_another_session_is_refused_however_it_was_made_and_is_used() -> Result<()> {
    for way in 0..WAYS.len() {
        for (making, using) in [(way, 3), (0, way)] {
            KEPT.set(None);
            run(&[hoard::KERNEL], "Hoard", 1, &inputs(16, making))?;
            assert_refused(run(&[hoard::KERNEL], "Hoard", 1, &inputs(4, using)));
        }
    }
    Ok(())
}

#[test]
fn a_tensor_of_an_earlier_run_is_refused_by_a_revision_and_by_a_new_trace() -> Result<()> {
    let named = |length| ["x0", "x1"].into_iter().zip(inputs(length, 3));
    let session = open(&[hoard::KERNEL], "Hoard", 1, &inputs(16, 3))?;
    KEPT.set(None);
    session.run(named(15))?;
    assert_refused(session.run(named(14)));
    assert_refused(session.run(named(3)));

    KEPT.set(None);
    assert_eq!(session.run(named(3))?.tensor("y")?.as_slice::<f32>()?, [-1.0; 3]);
    Ok(())
}

#[test]
fn a_constant_may_be_kept() -> Result<()> {
    KEPT.set(Some(Tensor::from_slice([2], &[1.0_f32, 2.0])?));
    for expected in [[-1.0, -2.0], [1.0, 2.0]] {
        let y = run(&[hoard::KERNEL], "Hoard", 1, &inputs(4, 3))?;
        assert_eq!(y.as_slice::<f32>()?, expected);
    }
    Ok(())
}
