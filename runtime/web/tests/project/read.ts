import * as ort from "opweave";

/** The digit that the demo's model sees in a vertical bar. */
export async function readBar(): Promise<number> {
  ort.env.logLevel = "error";
  const options: ort.InferenceSession.SessionOptions = { executionProviders: ["webgpu"] };
  const session = await ort.InferenceSession.create("/digits.onnx", options);
  const isInk = (at: number) => at > 32 && at < 224 && [7, 8].includes(at % 16);
  const ink = Float32Array.from({ length: 256 }, (_, at) => Number(isInk(at)));
  const image = new ort.Tensor("float32", ink, [1, 1, 16, 16]);
  image.data satisfies Float32Array;

  const probabilities = (await session.run({ image })).probabilities.data as Float32Array;
  await session.release();
  return probabilities.indexOf(Math.max(...probabilities));
}
