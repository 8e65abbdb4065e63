//! The functions that fail with `ORT_NOT_IMPLEMENTED` and their name.

use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use ort_sys::{OrtApi, OrtStatusPtr};

use crate::boundary::{Array, function};

/// A further table, all of whose functions fail with its name. Null would not do: C#'s binding
/// reads such a table as it starts.
macro_rules! table_of {
    ($name:ident) => {{
        static TABLE: LazyLock<[unsafe extern "system" fn() -> OrtStatusPtr; 256]> =
        LazyLock::new(|| [function!($name missing); _]);
        TABLE.as_ptr().cast::<ort_sys::$name>()
    }};
}

pub fn fill(api: &mut OrtApi) {
    fill_failures(api);
    fill_releases(api);
    api.GetCompileApi = function!(GetCompileApi = || table_of!(OrtCompileApi));
    api.GetEpApi = function!(GetEpApi = || table_of!(OrtEpApi));
    api.GetInteropApi = function!(GetInteropApi = || table_of!(OrtInteropApi));
    api.GetModelEditorApi = function!(GetModelEditorApi = || table_of!(OrtModelEditorApi));
    api.GetModelPackageApi = function!(GetModelPackageApi = || table_of!(OrtModelPackageApi));
    // Null is how ONNX Runtime, too, says that it lacks these.
    api.GetTrainingApi = function!(GetTrainingApi = |_: u32| null::<ort_sys::OrtTrainingApi>());
    api.GetExperimentalFunction =
        function!(GetExperimentalFunction = |_: Option<&CStr>| null::<c_void>());
}

/// No such object can be made, so these are only ever given null.
macro_rules! releases {
    ($($name:ident)+) => {
        fn fill_releases(api: &mut OrtApi) {
            $(api.$name = function!($name = |_: Array<_>| ());)+
        }
    };
}

releases! {
    ReleaseCustomOpDomain ReleaseOpAttr ReleaseOp ReleaseKernelInfo ReleaseLoraAdapter
    ReleaseValueInfo ReleaseNode ReleaseGraph ReleaseModel ReleaseExternalInitializerInfo
    ReleaseSyncStream ReleaseDeviceEpIncompatibilityDetails
}

macro_rules! failures {
    ($($name:ident)+) => {
        fn fill_failures(api: &mut OrtApi) {
            $(api.$name = function!($name missing);)+
        }
    };
}

failures! {
    EnableProfiling CreateCustomOpDomain CustomOpDomain_Add AddCustomOpDomain
    RegisterCustomOpsLibrary CreateOpaqueValue GetOpaqueValue KernelInfoGetAttribute_float
    KernelInfoGetAttribute_int64 KernelInfoGetAttribute_string KernelContext_GetInputCount
    KernelContext_GetOutputCount KernelContext_GetInput KernelContext_GetOutput
    SetCurrentGpuDeviceId GetCurrentGpuDeviceId KernelInfoGetAttributeArray_float
    KernelInfoGetAttributeArray_int64 EnableOrtCustomOps CreateSparseTensorAsOrtValue
    FillSparseTensorCoo FillSparseTensorCsr FillSparseTensorBlockSparse
    CreateSparseTensorWithValuesAsOrtValue UseCooIndices UseCsrIndices UseBlockSparseIndices
    GetSparseTensorFormat GetSparseTensorValuesTypeAndShape GetSparseTensorValues
    GetSparseTensorIndicesTypeShape GetSparseTensorIndices KernelContext_GetGPUComputeStream
    CreateOpAttr CreateOp InvokeOp CopyKernelInfo RegisterCustomOpsLibrary_V2
    RegisterCustomOpsUsingFunction KernelInfo_GetInputCount KernelInfo_GetOutputCount
    KernelInfo_GetInputName KernelInfo_GetOutputName KernelInfo_GetInputTypeInfo
    KernelInfo_GetOutputTypeInfo KernelInfoGetAttribute_tensor KernelInfo_GetNodeName
    KernelInfo_GetLogger KernelContext_GetLogger Logger_LogMessage Logger_GetLoggingSeverityLevel
    KernelInfoGetConstantInput_tensor KernelContext_GetAllocator
    UpdateTensorRTProviderOptionsWithValue GetTensorRTProviderOptionsByName
    UpdateCUDAProviderOptionsWithValue GetCUDAProviderOptionsByName KernelContext_GetResource
    ShapeInferContext_GetInputCount ShapeInferContext_GetInputTypeShape
    ShapeInferContext_GetAttribute ShapeInferContext_SetOutputTypeShape ReadOpAttr
    KernelContext_ParallelFor KernelContext_GetScratchBuffer KernelInfoGetAllocator
    CreateLoraAdapter CreateLoraAdapterFromArray RunOptionsAddActiveLoraAdapter GetValueInfoName
    GetValueInfoTypeInfo SessionOptionsSetEpSelectionPolicyDelegate AllocatorGetStats
    ValueInfo_GetValueProducer ValueInfo_GetValueNumConsumers ValueInfo_GetValueConsumers
    ValueInfo_GetInitializerValue ValueInfo_GetExternalInitializerInfo
    ValueInfo_IsRequiredGraphInput ValueInfo_IsOptionalGraphInput ValueInfo_IsGraphOutput
    ValueInfo_IsConstantInitializer ValueInfo_IsFromOuterScope Graph_GetName Graph_GetModelPath
    Graph_GetOnnxIRVersion Graph_GetNumOperatorSets Graph_GetOperatorSets Graph_GetNumInputs
    Graph_GetInputs Graph_GetNumOutputs Graph_GetOutputs Graph_GetNumInitializers
    Graph_GetInitializers Graph_GetNumNodes Graph_GetNodes Graph_GetParentNode Graph_GetGraphView
    Node_GetId Node_GetName Node_GetOperatorType Node_GetDomain Node_GetSinceVersion
    Node_GetNumInputs Node_GetInputs Node_GetNumOutputs Node_GetOutputs Node_GetNumImplicitInputs
    Node_GetImplicitInputs Node_GetNumAttributes Node_GetAttributes Node_GetAttributeByName
    OpAttr_GetTensorAttributeAsOrtValue OpAttr_GetType OpAttr_GetName Node_GetNumSubgraphs
    Node_GetSubgraphs Node_GetGraph Node_GetEpName ExternalInitializerInfo_GetFilePath
    ExternalInitializerInfo_GetFileOffset ExternalInitializerInfo_GetByteSize
    SessionGetEpDeviceForInputs CreateSyncStreamForEpDevice SyncStream_GetHandle
    Graph_GetModelMetadata GetModelCompatibilityForEpDevices CreateExternalInitializerInfo
    KernelInfo_GetConfigEntries KernelInfo_GetOperatorDomain KernelInfo_GetOperatorType
    KernelInfo_GetOperatorSinceVersion SessionGetEpDeviceForOutputs
    GetHardwareDeviceEpIncompatibilityDetails DeviceEpIncompatibilityDetails_GetReasonsBitmask
    DeviceEpIncompatibilityDetails_GetNotes DeviceEpIncompatibilityDetails_GetErrorCode
    GetCompatibilityInfoFromModel GetCompatibilityInfoFromModelBytes
    Session_GetEpGraphAssignmentInfo EpAssignedSubgraph_GetEpName EpAssignedSubgraph_GetNodes
    EpAssignedNode_GetName EpAssignedNode_GetDomain EpAssignedNode_GetOperatorType
    RunOptionsSetSyncStream RunOptionsEnableProfiling KernelInfoGetAttributeArray_string
    KernelContext_GetSyncStream SessionOptionsSetWeightlessSourceModelBuffer
    KernelContext_GetPreallocatedOutput SessionOptionsSetEpContextDataReadFunc
}
