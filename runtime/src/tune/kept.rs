//! Keeps what has been measured, and gives it to new sessions.

use std::io;
use std::sync::Arc;

use opweave_kernels::{Choices, Decision, Error, Result, Task, ensure, error};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::measure::{Measurement, Trust, measure};
use super::speeds::Speeds;
use crate::gpu::{AdapterKind, Device, Store};
use crate::plan::Settings;

/// Of some hundred models. The oldest go first.
const MAX_TIMED: usize = 4096;

/// The `settings` of a new session, with what is known of its device. They stay as they are from
/// then on, so that the session gives the same bits for the same inputs.
pub(crate) async fn adapt(mut settings: Settings, device: &Device) -> Settings {
    let Ok(store) = store_of(device) else { return settings };
    // The speed of a software driver depends on what else the processor is doing.
    let may_measure = device.adapter().kind() != AdapterKind::Software;
    if let Some(speeds) = speeds(device, store, may_measure).await {
        settings.capabilities.compute_units = speeds.compute_units;
        settings.capabilities.prices = speeds.prices();
        settings.batch_work = speeds.work_per_submission();
    }
    if let Some(fastest) = read::<Vec<(Task, usize)>>(store, &name("fastest", device)) {
        settings.capabilities.choices = Choices::Timed(Arc::new(fastest.into_iter().collect()));
    }
    settings
}

pub(crate) fn store_of(device: &Device) -> Result<&Store> {
    let store = device.gpu().store.as_ref();
    store.ok_or_else(|| {
        error!(InvalidInput, "tuning is turned off, by OPWEAVE_TUNING or `DeviceBuilder::tuning`")
    })
}

/// Those that are known, or else measured.
pub(super) async fn speeds(device: &Device, store: &Store, may_measure: bool) -> Option<Speeds> {
    let (name, _turn) = (name("profile", device), store.measuring.lock().await);
    match read::<Option<Speeds>>(store, &name) {
        Some(known) if known.is_none_or(|speeds| speeds.are_possible()) => return known,
        _ if !may_measure => return None,
        _ => {}
    }
    let measured = measure(device).await;
    // That frees the buffers of the probes.
    drop(device.gpu().probe());
    let measured = measured.inspect_err(|error| tracing::info!("the GPU is not measured: {error}"));
    // What a busy GPU gave is left for a later process to improve on.
    if let Ok(Measurement { speeds, trust: Trust::Steady }) = measured
        && let Err(error) = write(store, &name, &speeds)
    {
        tracing::info!("{error}");
    }
    let speeds = measured.ok().filter(|it| it.trust != Trust::Disturbed).map(|it| it.speeds);
    store.remember(&name, serde_json::to_vec(&speeds).ok()?);
    speeds
}

pub(super) async fn measure_anew(device: &Device) -> Result<Speeds> {
    let store = store_of(device)?;
    let _turn = store.measuring.lock().await;
    let Measurement { speeds, trust } = measure(device).await?;
    device.synchronize()?;
    let busy = "another program is using the GPU, so it cannot be measured; tune again without it";
    ensure!(trust != Trust::Disturbed, Device, "{busy}");
    if trust == Trust::Varying {
        tracing::warn!(
            "the times vary; if another program is using the GPU, tune again without it"
        );
    }
    write(store, &name("profile", device), &speeds).map(|()| speeds)
}

/// Forgets what has been timed for `tasks`, and has later sessions follow the `decisions`.
pub(crate) fn keep_fastest(device: &Device, tasks: &[Task], decisions: &[Decision]) -> Result<()> {
    let (store, name) = (store_of(device)?, name("fastest", device));
    let mut fastest: Vec<(Task, usize)> = read(store, &name).unwrap_or_default();
    fastest.retain(|(task, _)| !tasks.contains(task));
    fastest.extend(decisions.iter().map(|decision| (decision.task, decision.candidate)));
    write(store, &name, &&fastest[fastest.len().saturating_sub(MAX_TIMED)..])
}

/// Each tier has shaders of its own.
pub(super) fn name(kind: &str, device: &Device) -> String {
    format!("{kind}-{}", device.tier())
}

fn read<T: DeserializeOwned>(store: &Store, name: &str) -> Option<T> {
    serde_json::from_slice(&store.read(name)?).ok()
}

pub(super) fn write(store: &Store, name: &str, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_vec(value).map_err(io::Error::from);
    text.and_then(|text| store.write(name, &text)).map_err(|cause| unwritable(store, &cause))
}

fn unwritable(store: &Store, cause: &io::Error) -> Error {
    let place = store.folder().map(|folder| format!(" in {folder:?}")).unwrap_or_default();
    error!(
        Io,
        "cannot keep what was measured{place}: {cause}; OPWEAVE_CACHE_DIR names another folder"
    )
}
