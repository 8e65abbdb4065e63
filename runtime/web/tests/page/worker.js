import { InferenceSession, Tensor } from "/lib/index.js";

import { ARITHMETIC } from "./onnx.js";

const session = await InferenceSession.create(ARITHMETIC);
const { squared } = await session.run({ x: new Tensor("float32", [3]) });
postMessage([crossOriginIsolated, ...squared.data]);
