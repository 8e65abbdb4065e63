/** Runs ONNX models on WebGPU, with the interface of onnxruntime-web. */

import { env } from "./env.js";
import { inspect } from "./model.js";
import { InferenceSession } from "./session.js";
import { Tensor } from "./tensor.js";

export type { Env } from "./env.js";
export type { Dispatch, Kernel, TensorForm } from "./kernel.js";
export type { InputMap, OutputMap } from "./maps.js";
export type { ModelInfo } from "./model.js";
export type { TypedTensor } from "./tensor.js";
export { env, InferenceSession, inspect, Tensor };
export default { env, InferenceSession, inspect, Tensor };
