/** Types that a user's TypeScript may not know, depending on its version and its `lib`. */

type Instance<Name extends string, Otherwise> =
  typeof globalThis extends Record<Name, { prototype: infer Known }> ? Known : Otherwise;

export type GpuBuffer = Instance<"GPUBuffer", { readonly size: number }>;
export type GpuDevice = Instance<"GPUDevice", unknown>;
export type HalfArray = Instance<"Float16Array", never>;
