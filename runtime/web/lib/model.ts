/** Reads models, which takes no GPU. */

import { type FileSource, read } from "./files.js";
import type { DataType } from "./generated/names.js";
import { call, free, load } from "./module.js";
import * as native from "./native/opweave.js";

export interface ModelOptions {
  /**
   * The files that hold the model's weights, each with the `path` that the model knows it by.
   * A string is both that path and the URL.
   */
  externalData?: readonly (string | { path: string; data: FileSource })[];
}

export interface TensorMetadata {
  readonly name: string;
  readonly isTensor: true;
  readonly type: DataType;
  /** A size that may vary is its name, or `""`. Where even the rank is open, this is empty. */
  readonly shape: readonly (number | string)[];
}

/** A map, or a sequence of maps. */
export interface MapMetadata {
  readonly name: string;
  readonly isTensor: false;
  readonly isSequence: boolean;
  readonly keyType: DataType;
  readonly valueType: DataType;
}

export type ValueMetadata =
  TensorMetadata | MapMetadata | { readonly name: string; readonly isTensor: false };

/** What a model's file says. */
export interface ModelInfo {
  /** The name and version of the program that wrote it. */
  readonly producer: string;
  /** With the nodes of subgraphs and of inlined functions. */
  readonly nodeCount: number;
  readonly opsets: readonly { readonly domain: string; readonly version: number }[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  /** A session can be created only if there are none. */
  readonly unsupportedOperators: readonly {
    readonly domain: string;
    readonly name: string;
    readonly opset: number;
    readonly nodeCount: number;
  }[];
}

/** Describes a model, even one that cannot run, and even without WebGPU. */
export async function inspect(model: FileSource, options: ModelOptions = {}): Promise<ModelInfo> {
  const parsed = await parse(model, options);
  try {
    return describe(parsed);
  } finally {
    free(parsed);
  }
}

/** @internal */
export async function parse(model: FileSource, options: ModelOptions): Promise<native.Model> {
  const external = (options.externalData ?? []).map((file) =>
    typeof file === "string" ? { path: file, data: file } : file,
  );
  const paths = external.map(({ path }: { path: unknown }) => {
    if (typeof path !== "string") throw new TypeError("each file in externalData needs a path");
    return path;
  });
  const [, bytes, ...files] = await Promise.all([
    load(),
    read(model),
    ...external.map(({ data }) => read(data)),
  ]);
  return call(() => new native.Model(bytes, paths, files));
}

/** @internal */
export function describe(model: native.Model): ModelInfo {
  return call(() => model.describe()) as ModelInfo;
}
