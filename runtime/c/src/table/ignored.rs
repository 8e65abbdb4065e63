//! The functions that succeed and have no effect: they tune threads, arenas, logs or telemetry.
//! `cargo xtask gen` lists them in `docs/c.md`.

use ort_sys::OrtApi;

use crate::boundary::function;

macro_rules! ignored {
    ($($name:ident)+) => {
        pub fn fill(api: &mut OrtApi) {
            $(api.$name = function!($name ignored);)+
        }
    };
}

ignored! {
    EnableTelemetryEvents DisableTelemetryEvents SetLanguageProjection DisableProfiling
    EnableCpuMemArena DisableCpuMemArena SetSessionLogId SetSessionLogVerbosityLevel
    SetSessionLogSeverityLevel SetUserLoggingFunction SetIntraOpNumThreads SetInterOpNumThreads
    DisablePerSessionThreads SetDeterministicCompute SetGlobalIntraOpNumThreads
    SetGlobalInterOpNumThreads SetGlobalSpinControl SetGlobalDenormalAsZero
    SetGlobalIntraOpThreadAffinity SessionOptionsSetCustomCreateThreadFn
    SessionOptionsSetCustomThreadCreationOptions SessionOptionsSetCustomJoinThreadFn
    SetGlobalCustomCreateThreadFn SetGlobalCustomThreadCreationOptions SetGlobalCustomJoinThreadFn
    SetPerSessionThreadPoolCallbacks CreateAndRegisterAllocator CreateAndRegisterAllocatorV2
    RegisterAllocator UnregisterAllocator ReleaseSharedAllocator RegisterExecutionProviderLibrary
    UnregisterExecutionProviderLibrary SetEpDynamicOptions SynchronizeBoundInputs
    RunOptionsDisableProfiling SessionReleaseCapturedGraph
}
