//! Tries every setup, tier and type, and narrows a failure down.

use opweave_kernels::{DataType, Error, Result, Tier, bail};
use parking_lot::Mutex;

use super::bench::{Bench, Specification};
use super::cases::Case;
use super::setup::Setup;
use crate::gpu::Device;

/// Fails with the first setup, tier and type that go wrong, and the smallest case that shows it.
pub(super) fn search(
    specification: &Specification,
    types: &[DataType],
    cases: &[Case],
) -> Result<()> {
    let operator = &specification.subject.operator;
    for setup in Setup::ALL {
        for (rank, device) in devices()?.iter().enumerate() {
            let is_thorough = setup == Setup::Plain && rank == 0;
            let cases: Vec<_> = cases.iter().filter(|case| is_thorough || case.is_key).collect();
            for &dtype in types {
                let attempt = || {
                    // The guard takes a binding, which a lower tier may not have to spare.
                    let bench =
                        Bench::new(specification, (setup, dtype), (device, rank == 0), cases[0])?;
                    cases.iter().try_for_each(|case| run_and_shrink(&bench, case))?;
                    if is_thorough { keeps_its_shaders(&bench, specification) } else { Ok(()) }
                };
                attempt().map_err(|error| {
                    let (domain, name, tier) = (&operator.domain, &operator.name, device.tier());
                    error.within(format_args!(
                        "{domain} {name} fails for {dtype} at the tier {tier}, {setup}"
                    ))
                })?;
            }
        }
    }
    Ok(())
}

/// A device for each tier of the adapter, the best first. Tests share them, and so their shaders.
fn devices() -> Result<Vec<Device>> {
    static DEVICES: Mutex<Vec<Device>> = Mutex::new(Vec::new());
    let mut devices = DEVICES.lock();
    if devices.is_empty() {
        let best = Device::shared()?;
        let lower = Tier::ALL.iter().rev().filter(|&&tier| tier < best.tier());
        let open = |&tier| Device::builder().adapter(best.adapter().name()).tier(tier).open();
        *devices = [Ok(best.clone())].into_iter().chain(lower.map(open)).collect::<Result<_>>()?;
    }
    Ok(devices.clone())
}

fn run_and_shrink(bench: &Bench, case: &Case) -> Result<()> {
    let Err(mut error) = bench.run(case) else { return Ok(()) };
    let mut case = case.clone();
    let fails = |case: Case| bench.run(&case).err().map(|error| (case, error));
    while let Some(smaller) = case.clone().smaller().find_map(fails) {
        (case, error) = smaller;
    }
    let inputs = bench.describe(&case)?;
    Err(Error::new(error.kind(), format!("the smallest case is\n{inputs}  {error}")))
}

/// A size in a shader's text gives right results, but compiles a shader for each new shape.
fn keeps_its_shaders(bench: &Bench, specification: &Specification) -> Result<()> {
    if specification.subject.kernel.is_none() {
        return Ok(());
    }
    let [first, second] = Case::similar(specification.rule);
    for (before, after) in bench.own_steps(&first)?.iter().zip(&bench.own_steps(&second)?) {
        let (old, new) = (before.wgsl()?, after.wgsl()?);
        if let Some((old, new)) = old.lines().zip(new.lines()).find(|(old, new)| old != new) {
            bail!(
                "a size is printed into the shader {} as a constant, so it serves only one shape; \
                 pass it as a uniform\n  for the sizes {:?}: {}\n  for the sizes {:?}: {}",
                before.name(),
                first.sizes,
                old.trim(),
                second.sizes,
                new.trim()
            );
        }
    }
    Ok(())
}
