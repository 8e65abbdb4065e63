//! Whatever is known of an adapter changes dispatches, and no answer.

use opweave_kernels::{Choices, Decision, Result};

use crate::gpu::{Device, DeviceBuilder};
use crate::plan::Settings;
use crate::plan::tests::product_model;
use crate::session::planners::{Planners, Recipe};
use crate::session::runs::Session;
use crate::tensor::Tensor;
use crate::tune::keep_fastest;

fn session(device: &Device) -> Result<Session> {
    Session::builder().device(device.clone()).build(product_model())
}

fn untuned() -> DeviceBuilder {
    Device::builder().tuning(false)
}

fn session_with(device: &Device, change: impl FnOnce(&mut Settings)) -> Result<Session> {
    let session = session(device)?;
    let (Recipe { model, optimizes, limits, .. }, settings) = session.planners.parts();
    let registry = opweave_kernels::registry::Registry::new(&[]);
    let recipe = Recipe { model: model.clone(), registry, optimizes: *optimizes, limits: *limits };
    let (program, mut settings) = (recipe.program(1)?, settings.clone());
    change(&mut settings);
    Ok(Session { planners: Planners::new(recipe, program, settings), ..session })
}

/// Each row is full of its number.
fn feed(rows: usize) -> [(&'static str, Tensor); 1] {
    let values = (0..8 * rows).map(|index| (index / 8) as f32).collect();
    [("x", Tensor::from_vec([rows, 8], values).unwrap())]
}

fn assert_right(session: &Session, rows: usize) -> Result<()> {
    let wanted: Vec<_> = (0..8 * rows).map(|index| (4 * (index / 8)) as f32).collect();
    assert_eq!(session.run(feed(rows))?.tensor("y")?.as_slice::<f32>()?, wanted);
    Ok(())
}

fn decision(session: &Session, rows: usize) -> Result<Decision> {
    Ok(session.explain(feed(rows))?[0].decision.expect("a product has candidates"))
}

#[test]
fn a_timed_choice_holds_for_its_bucket_in_later_sessions_and_in_no_earlier_one() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let open = |builder: DeviceBuilder| builder.cache_dir(folder.path()).open();
    let device = open(Device::builder().tuning(true))?;
    let earlier = session(&device)?;
    let usual = decision(&earlier, 30)?;
    let trial = session_with(&device, |it| it.capabilities.choices = Choices::Trial(1))?;
    let other = decision(&trial, 30)?;
    assert!(other.task == usual.task && other != usual);

    keep_fastest(&device, &[usual.task], &[other])?;
    let later = session(&open(Device::builder().tuning(true))?)?;
    assert_eq!([decision(&later, 20)?, decision(&earlier, 20)?], [other, usual]);
    assert_eq!(decision(&later, 60)?, decision(&earlier, 60)?);
    assert_right(&later, 20)?;

    let off = open(untuned())?;
    let cheapest = session_with(&off, |it| it.capabilities.choices = Choices::Cheapest)?;
    assert_eq!(decision(&session(&off)?, 20)?, decision(&cheapest, 20)?);

    keep_fastest(&device, &[usual.task], &[])?;
    assert_eq!(decision(&session(&device)?, 20)?, usual);
    Ok(())
}

#[test]
fn a_dispatch_that_would_outlast_a_watchdog_goes_in_parts() -> Result<()> {
    let session = session_with(&untuned().open()?, |settings| {
        (settings.batch_work, settings.has_watchdog) = (100_000, true);
        settings.capabilities.compute_units = 2;
    })?;
    // The second would be a revision of the first.
    for rows in [2001, 1901] {
        let steps = session.explain(feed(rows))?;
        assert!(steps.len() > 3 && steps.iter().all(|step| step.name() == "gemm"));
        assert_right(&session, rows)?;
    }
    assert_eq!(session.explain(feed(100))?.len(), 1);
    Ok(())
}
