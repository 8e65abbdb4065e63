/** A static file server that only this machine can reach. */

import { once } from "node:events";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";
import { pipeline } from "node:stream/promises";

const TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".wasm": "application/wasm",
};

/** Serves each of `folders` under its key, a prefix such as `/` or `/cases/`. */
export async function serve(folders, port = 0) {
  const server = createServer((request, response) => {
    answer(folders, request.url, response).catch(() => {
      if (response.headersSent) response.destroy();
      else response.writeHead(404).end("Not found\n");
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

async function answer(folders, url, response) {
  const file = locate(folders, decodeURIComponent(url.split("?")[0]));
  const status = await stat(file);
  if (!status.isFile()) throw new Error(`${file} is no file`);
  response.writeHead(200, {
    "Cache-Control": "no-cache",
    "Content-Length": status.size,
    "Content-Type": TYPES[path.extname(file)] ?? "application/octet-stream",
  });
  await pipeline(createReadStream(file), response);
}

function locate(folders, name) {
  const prefixes = Object.keys(folders).filter((prefix) => name.startsWith(prefix));
  const [prefix] = prefixes.sort((a, b) => b.length - a.length);
  const folder = path.resolve(folders[prefix]);
  const file = path.join(folder, name.slice(prefix.length), name.endsWith("/") ? "index.html" : "");
  if (!file.startsWith(folder + path.sep)) throw new Error(`${file} is outside ${folder}`);
  return file;
}
