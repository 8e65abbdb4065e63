/** The files that a visitor drops or chooses. The page's inline script collects them. */

/** A file, with its path within what was dropped. */
export interface Dropped {
  readonly path: string;
  readonly file: File;
}

type Item = File | FileSystemEntry;

declare const arrivals: Item[][];

/** Hands over each drop, also those from before this module had been downloaded. */
export function onArrival(receive: (files: Promise<Dropped[]>) => void): void {
  const drain = () => {
    for (const items of arrivals.splice(0)) receive(expandAll(items, ""));
  };
  addEventListener("arrival", drain);
  drain();
}

async function expandAll(items: Item[], folder: string): Promise<Dropped[]> {
  // Such as `.git`, and the `._model.onnx` of an archive from macOS.
  const visible = items.filter(({ name }) => !folder || !name.startsWith("."));
  return (await Promise.all(visible.map((item) => expand(item, folder + item.name)))).flat();
}

async function expand(item: Item, path: string): Promise<Dropped[]> {
  if (item instanceof File) return [{ path, file: item }];
  if (item.isFile) {
    const entry = item as FileSystemFileEntry;
    return [{ path, file: await new Promise<File>(entry.file.bind(entry)) }];
  }
  const reader = (item as FileSystemDirectoryEntry).createReader();
  const entries: FileSystemEntry[] = [];
  for (;;) {
    const more = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader));
    if (more.length === 0) return expandAll(entries, `${path}/`);
    entries.push(...more);
  }
}
