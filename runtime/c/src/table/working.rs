//! The functions that work. `cargo xtask gen` lists them in `docs/c.md`, under these topics.

use ort_sys::OrtApi;

use super::direct_ml;
use crate::boundary::{Status, function, release};
use crate::environment::{self, Environment, Inert};
use crate::memory::{Allocator, BuiltinAllocator, MemoryInfo};
use crate::options::devices::{self, EpDevice};
use crate::options::providers::{self, RocmOptions};
use crate::options::{Pairs, RunOptions, SessionOptions};
use crate::session::{Binding, INPUTS, Metadata, OUTPUTS, OVERRIDABLE, Session, run};
use crate::types::{TensorInfo, TypeInfo};
use crate::value::{Value, containers, strings, tensors};

/// `ort-sys` has another name than ONNX Runtime for one function.
macro_rules! field {
    ($api:ident.AddExternalInitializersFromFilesInMemory) => {
        $api.AddExternalInitializersFromMemory
    };
    ($api:ident.$name:ident) => {
        $api.$name
    };
}

/// Each line is one of the forms of [`function!`].
macro_rules! working {
    ($($topic:literal { $($name:ident $form:tt $function:expr,)+ })+) => {
        pub fn fill(api: &mut OrtApi) {
            $($(field!(api.$name) = function!($name $form $function);)+)+
        }
    };
}

working! {
    "Statuses" {
        CreateStatus = Status::create,
        GetErrorCode = Status::code,
        GetErrorMessage = Status::message,
        ReleaseStatus = release::<Status>,
    }
    "Environment" {
        CreateEnv -> Environment::create,
        CreateEnvWithCustomLogger -> Environment::with_logger,
        CreateEnvWithGlobalThreadPools -> Environment::with_threads,
        CreateEnvWithCustomLoggerAndGlobalThreadPools -> Environment::with_logger_and_threads,
        CreateEnvWithOptions -> Environment::with_options,
        UpdateEnvWithCustomLogLevel = Environment::set_log_level,
        ReleaseEnv = release::<Environment>,
        GetBuildInfoString = environment::build_info,
        CreateThreadingOptions -> Inert::create,
        ReleaseThreadingOptions = release::<Inert>,
        CreateArenaCfg -> Inert::arena,
        CreateArenaCfgV2 -> Inert::arena_by_keys,
        ReleaseArenaCfg = release::<Inert>,
        CreatePrepackedWeightsContainer -> Inert::create,
        ReleasePrepackedWeightsContainer = release::<Inert>,
    }
    "Session options" {
        CreateSessionOptions -> Box::<SessionOptions>::default,
        CloneSessionOptions -> SessionOptions::duplicate,
        ReleaseSessionOptions = release::<SessionOptions>,
        SetSessionGraphOptimizationLevel = SessionOptions::set_optimization_level,
        SetOptimizedModelFilePath = SessionOptions::set_save_path,
        AddSessionConfigEntry = SessionOptions::set_entry,
        HasSessionConfigEntry -> SessionOptions::has_entry,
        GetSessionConfigEntry = SessionOptions::entry,
        GetSessionOptionsConfigEntries -> SessionOptions::entries,
        AddFreeDimensionOverride = SessionOptions::fix_denoted_size,
        AddFreeDimensionOverrideByName = SessionOptions::fix_named_size,
        AddInitializer = SessionOptions::add_shared_initializer,
        AddExternalInitializers = SessionOptions::add_initializers,
        AddExternalInitializersFromFilesInMemory = SessionOptions::add_data_files,
        SessionOptionsSetLoadCancellationFlag = SessionOptions::set_cancelled,
        SetSessionExecutionMode = SessionOptions::set_execution_mode,
        GetSessionExecutionMode -> SessionOptions::execution_mode,
        EnableMemPattern = SessionOptions::set_memory_pattern::<true>,
        DisableMemPattern = SessionOptions::set_memory_pattern::<false>,
        GetMemPatternEnabled -> SessionOptions::has_memory_pattern,
    }
    "Providers" {
        GetAvailableProviders = providers::available::<true>,
        ReleaseAvailableProviders = providers::release_available,
        SessionOptionsAppendExecutionProvider = providers::append_by_keys,
        SessionOptionsAppendExecutionProvider_CANN = |to, it| providers::append(to, "CANN", it),
        SessionOptionsAppendExecutionProvider_CUDA = |to, id| providers::append_on(to, "CUDA", id),
        SessionOptionsAppendExecutionProvider_CUDA_V2 = |to, it| providers::append(to, "CUDA", it),
        SessionOptionsAppendExecutionProvider_Dnnl = |to, it| providers::append(to, "Dnnl", it),
        SessionOptionsAppendExecutionProvider_MIGraphX =
            |to, id| providers::append_on(to, "MIGraphX", id),
        SessionOptionsAppendExecutionProvider_OpenVINO = providers::append_openvino,
        SessionOptionsAppendExecutionProvider_OpenVINO_V2 =
            |to, keys, values, len| providers::append_by_keys(to, "OpenVINO", keys, values, len),
        SessionOptionsAppendExecutionProvider_ROCM = |to, id| providers::append_on(to, "ROCM", id),
        SessionOptionsAppendExecutionProvider_TensorRT =
            |to, id| providers::append_on(to, "Tensorrt", id),
        SessionOptionsAppendExecutionProvider_TensorRT_V2 =
            |to, it| providers::append(to, "Tensorrt", it),
        SessionOptionsAppendExecutionProvider_VitisAI =
            |to, keys, values, len| providers::append_by_keys(to, "VitisAI", keys, values, len),
        GetExecutionProviderApi -> direct_ml::provider_api,
        CreateCANNProviderOptions -> Box::<Pairs>::default,
        UpdateCANNProviderOptions = Pairs::update,
        GetCANNProviderOptionsAsString -> Pairs::serialize,
        ReleaseCANNProviderOptions = release::<Pairs>,
        CreateCUDAProviderOptions -> Box::<Pairs>::default,
        UpdateCUDAProviderOptions = Pairs::update,
        GetCUDAProviderOptionsAsString -> Pairs::serialize,
        ReleaseCUDAProviderOptions = release::<Pairs>,
        CreateDnnlProviderOptions -> Box::<Pairs>::default,
        UpdateDnnlProviderOptions = Pairs::update,
        GetDnnlProviderOptionsAsString -> Pairs::serialize,
        ReleaseDnnlProviderOptions = release::<Pairs>,
        CreateROCMProviderOptions -> RocmOptions::create,
        UpdateROCMProviderOptions = RocmOptions::update,
        GetROCMProviderOptionsAsString -> RocmOptions::serialize,
        ReleaseROCMProviderOptions = release::<RocmOptions>,
        CreateTensorRTProviderOptions -> Box::<Pairs>::default,
        UpdateTensorRTProviderOptions = Pairs::update,
        GetTensorRTProviderOptionsAsString -> Pairs::serialize,
        ReleaseTensorRTProviderOptions = release::<Pairs>,
    }
    "Devices" {
        GetEpDevices = devices::list,
        GetNumHardwareDevices -> devices::count,
        GetHardwareDevices = devices::list_hardware,
        SessionOptionsAppendExecutionProvider_V2 = devices::append,
        SessionOptionsSetEpSelectionPolicy = SessionOptions::set_policy,
        EpDevice_EpName = EpDevice::provider,
        EpDevice_EpVendor = EpDevice::provider_vendor,
        EpDevice_EpMetadata = EpDevice::provider_metadata,
        EpDevice_EpOptions = EpDevice::options,
        EpDevice_Device = EpDevice::hardware,
        EpDevice_MemoryInfo = EpDevice::memory,
        HardwareDevice_Type = EpDevice::hardware_type,
        HardwareDevice_VendorId = EpDevice::vendor_id,
        HardwareDevice_Vendor = EpDevice::vendor,
        HardwareDevice_DeviceId = EpDevice::position,
        HardwareDevice_Metadata = EpDevice::metadata,
    }
    "Pairs of keys and values" {
        CreateKeyValuePairs = Pairs::create,
        AddKeyValuePair = Pairs::set,
        GetKeyValue = Pairs::get,
        GetKeyValuePairs = Pairs::lend,
        RemoveKeyValuePair = Pairs::remove,
        ReleaseKeyValuePairs = release::<Pairs>,
    }
    "Sessions" {
        CreateSession -> Session::open,
        CreateSessionFromArray -> Session::from_bytes,
        CreateSessionWithPrepackedWeightsContainer -> Session::open_prepacked,
        CreateSessionFromArrayWithPrepackedWeightsContainer -> Session::from_bytes_prepacked,
        ReleaseSession = release::<Session>,
        SessionGetInputCount -> Session::count::<INPUTS>,
        SessionGetInputName -> Session::name::<INPUTS>,
        SessionGetInputTypeInfo -> Session::type_info::<INPUTS>,
        SessionGetOutputCount -> Session::count::<OUTPUTS>,
        SessionGetOutputName -> Session::name::<OUTPUTS>,
        SessionGetOutputTypeInfo -> Session::type_info::<OUTPUTS>,
        SessionGetOverridableInitializerCount -> Session::count::<OVERRIDABLE>,
        SessionGetOverridableInitializerName -> Session::name::<OVERRIDABLE>,
        SessionGetOverridableInitializerTypeInfo -> Session::type_info::<OVERRIDABLE>,
        SessionGetMemoryInfoForInputs = Session::memories::<INPUTS>,
        SessionGetMemoryInfoForOutputs = Session::memories::<OUTPUTS>,
        SessionGetProfilingStartTimeNs -> Session::profiling_start,
        SessionEndProfiling -> Session::end_profiling,
    }
    "Metadata" {
        SessionGetModelMetadata -> Metadata::of,
        ModelMetadataGetProducerName -> Metadata::producer_name,
        ModelMetadataGetGraphName -> Metadata::graph_name,
        ModelMetadataGetGraphDescription -> Metadata::graph_description,
        ModelMetadataGetDomain -> Metadata::domain,
        ModelMetadataGetDescription -> Metadata::description,
        ModelMetadataGetVersion -> Metadata::version,
        ModelMetadataLookupCustomMetadataMap -> Metadata::property,
        ModelMetadataGetCustomMetadataMapKeys = Metadata::keys,
        ReleaseModelMetadata = release::<Metadata>,
    }
    "Runs" {
        Run = run::run,
        RunAsync = run::run_async,
        CreateRunOptions -> RunOptions::create,
        ReleaseRunOptions = release::<RunOptions>,
        RunOptionsSetTerminate = RunOptions::terminate,
        RunOptionsUnsetTerminate = RunOptions::resume,
        AddRunConfigEntry = RunOptions::set_entry,
        GetRunConfigEntry = RunOptions::entry,
        RunOptionsSetRunTag = RunOptions::set_tag,
        RunOptionsGetRunTag -> RunOptions::tag,
        RunOptionsSetRunLogSeverityLevel = RunOptions::set_severity,
        RunOptionsGetRunLogSeverityLevel -> RunOptions::severity,
        RunOptionsSetRunLogVerbosityLevel = RunOptions::set_verbosity,
        RunOptionsGetRunLogVerbosityLevel -> RunOptions::verbosity,
    }
    "IO binding" {
        CreateIoBinding -> Binding::create,
        ReleaseIoBinding = release::<Binding>,
        BindInput = Binding::bind_input,
        BindOutput = Binding::bind_output,
        BindOutputToDevice = Binding::bind_output_to,
        ClearBoundInputs = Binding::clear_inputs,
        ClearBoundOutputs = Binding::clear_outputs,
        RunWithBinding = Binding::run,
        GetBoundOutputNames = Binding::output_names,
        GetBoundOutputValues = Binding::output_values,
        SynchronizeBoundOutputs = Binding::synchronize,
    }
    "Values" {
        ReleaseValue = release::<Value>,
        HasValue -> Value::is_present,
        IsTensor -> Value::is_tensor,
        IsSparseTensor -> Value::is_sparse,
        GetValueType -> Value::kind,
        GetTypeInfo -> Value::type_info,
    }
    "Tensors" {
        CreateTensorAsOrtValue -> tensors::create,
        CreateTensorWithDataAsOrtValue -> tensors::with_data,
        CreateTensorWithDataAndDeleterAsOrtValue -> tensors::with_data_and_deleter,
        GetTensorData -> tensors::data,
        GetTensorMutableData -> tensors::data_mut,
        TensorAt -> tensors::at,
        GetTensorSizeInBytes -> tensors::size_in_bytes,
        GetTensorMemoryInfo -> tensors::memory,
        GetTensorTypeAndShape -> tensors::info,
        GetTensorElementTypeAndShapeDataReference = tensors::describe,
        CopyTensors = tensors::copy,
    }
    "Strings" {
        FillStringTensor = strings::fill,
        FillStringTensorElement = strings::set,
        GetResizedStringTensorElementBuffer -> strings::resize,
        GetStringTensorDataLength -> strings::total_length,
        GetStringTensorContent = strings::content,
        GetStringTensorElementLength -> strings::length,
        GetStringTensorElement = strings::get,
    }
    "Sequences and maps" {
        CreateValue -> containers::create,
        GetValueCount -> containers::count,
        GetValue -> containers::part,
    }
    "Types and shapes" {
        GetOnnxTypeFromTypeInfo -> TypeInfo::kind,
        GetDenotationFromTypeInfo = TypeInfo::denotation,
        CastTypeInfoToTensorInfo -> TypeInfo::as_tensor,
        CastTypeInfoToSequenceTypeInfo -> TypeInfo::as_sequence,
        CastTypeInfoToMapTypeInfo -> TypeInfo::as_map,
        CastTypeInfoToOptionalTypeInfo -> TypeInfo::as_optional,
        GetSequenceElementType -> TypeInfo::content,
        GetMapKeyType -> TypeInfo::key,
        GetMapValueType -> TypeInfo::content,
        GetOptionalContainedTypeInfo -> TypeInfo::content,
        ReleaseTypeInfo = release::<TypeInfo>,
        ReleaseMapTypeInfo = release::<TypeInfo>,
        ReleaseSequenceTypeInfo = release::<TypeInfo>,
        CreateTensorTypeAndShapeInfo -> Box::<TensorInfo>::default,
        ReleaseTensorTypeAndShapeInfo = release::<TensorInfo>,
        GetTensorElementType -> TensorInfo::element,
        SetTensorElementType = TensorInfo::set_element,
        TensorTypeAndShape_HasShape = TensorInfo::has_shape,
        GetDimensionsCount -> TensorInfo::rank,
        GetDimensions = TensorInfo::dims,
        SetDimensions = TensorInfo::set_dims,
        GetSymbolicDimensions = TensorInfo::names,
        SetSymbolicDimensions = TensorInfo::set_names,
        GetTensorShapeElementCount -> TensorInfo::element_count,
    }
    "Memory" {
        CreateMemoryInfo -> MemoryInfo::create,
        CreateMemoryInfo_V2 -> MemoryInfo::create_v2,
        CreateCpuMemoryInfo -> MemoryInfo::create_for_cpu,
        ReleaseMemoryInfo = release::<MemoryInfo>,
        CompareMemoryInfo -> MemoryInfo::compare,
        MemoryInfoGetName -> MemoryInfo::name,
        MemoryInfoGetId -> MemoryInfo::id,
        MemoryInfoGetMemType -> MemoryInfo::mem_type,
        MemoryInfoGetType -> MemoryInfo::allocator_type,
        MemoryInfoGetDeviceType = MemoryInfo::device_type,
        MemoryInfoGetDeviceMemType = MemoryInfo::device_mem_type,
        MemoryInfoGetVendorId = MemoryInfo::vendor_id,
        GetAllocatorWithDefaultOptions -> BuiltinAllocator::host,
        CreateAllocator -> Session::create_allocator,
        CreateSharedAllocator = devices::create_shared_allocator,
        GetSharedAllocator -> devices::shared_allocator,
        ReleaseAllocator = BuiltinAllocator::release,
        AllocatorAlloc -> Allocator::allocate,
        AllocatorFree = Allocator::free,
        AllocatorGetInfo -> Allocator::info,
    }
}
