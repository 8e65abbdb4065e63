/** Feature extraction and text generation, as any program on transformers.js does them. */

import { env, pipeline } from "@huggingface/transformers";

const PROMPT = "The quick brown fox";

/** The models are those of write_models.py, under the path or URL `folder`. */
export async function runPipelines(folder, device) {
  Object.assign(env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  const options = { device, dtype: "fp32" };

  const extract = await pipeline("feature-extraction", "encoder", options);
  const features = await extract([PROMPT, "Hello"], { pooling: "mean", normalize: true });
  await extract.dispose();

  const generate = await pipeline("text-generation", "decoder", options);
  const [{ generated_text: text }] = await generate(PROMPT, { max_new_tokens: 8 });
  const { logits } = await generate.model(generate.tokenizer(text));
  await generate.dispose();
  return { features: [...features.data], text, logits: [...logits.data.slice(-1000)] };
}
