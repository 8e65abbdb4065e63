/** Turns the ways to name a file into its bytes. */

/** A file by its URL, or its contents. */
export type FileSource = string | URL | Blob | Uint8Array | ArrayBufferLike;

/** The largest allocation in 32-bit WebAssembly. */
const MOST_BYTES = 2 ** 31 - 1;

/** A successful response, or an error that names the URL. */
export async function download(url: string | URL): Promise<Response> {
  const failure = (reason: string) => `cannot fetch ${url.toString()}: ${reason}`;
  const response = await fetch(url).catch((cause: unknown) => {
    throw new Error(failure(String(cause)), { cause });
  });
  if (!response.ok) throw new Error(failure(`HTTP status ${response.status}`));
  return response;
}

export async function read(file: FileSource): Promise<Uint8Array> {
  const bytes = await contents(file);
  checkSize(bytes.length);
  return bytes;
}

async function contents(file: FileSource): Promise<Uint8Array> {
  if (typeof file === "string" || file instanceof URL) {
    return new Uint8Array(await (await download(file)).arrayBuffer());
  }
  if (file instanceof Blob) {
    checkSize(file.size);
    return new Uint8Array(await file.arrayBuffer());
  }
  if (ArrayBuffer.isView(file)) return bytesOf(file);
  if (kindOf(file).endsWith("ArrayBuffer")) return new Uint8Array(file);
  throw new TypeError(
    `a file is a URL, a Blob, a Uint8Array or an ArrayBuffer, not ${kindOf(file)}`,
  );
}

function checkSize(size: number): void {
  if (size > MOST_BYTES) {
    throw new RangeError(`a file of ${size} bytes is too large: each must be under 2 GiB`);
  }
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** The name of a built-in class. Unlike `instanceof`, it also knows the objects of other frames. */
export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}
