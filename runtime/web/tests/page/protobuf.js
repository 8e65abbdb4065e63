/** Just enough of protobuf's wire format, apart from the runtime's own reader. */

const VARINT = 0;
const DELIMITED = 2;
const FIXED_SIZES = { 1: 8, 5: 4 };

class Reader {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  varint() {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = this.bytes[this.at++];
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  take(length) {
    return this.bytes.subarray(this.at, (this.at += length));
  }
}

/** A function from a field's number to its values: bytes, or a BigInt for each varint. */
export function decode(bytes) {
  const reader = new Reader(bytes);
  const fields = [];
  while (reader.at < bytes.length) {
    const tag = Number(reader.varint());
    const kind = tag & 7;
    const length = kind === DELIMITED ? Number(reader.varint()) : FIXED_SIZES[kind];
    (fields[tag >> 3] ??= []).push(kind === VARINT ? reader.varint() : reader.take(length));
  }
  return (number) => fields[number] ?? [];
}

/** The integers of a repeated field, packed or not. */
export function integers(values) {
  return values.flatMap((value) => {
    if (typeof value === "bigint") return [value];
    const reader = new Reader(value);
    const unpacked = [];
    while (reader.at < value.length) unpacked.push(reader.varint());
    return unpacked;
  });
}

/** A message of fields by number. Each is a number, a string, bytes, a message, or a list of those. */
export function encode(fields) {
  const field = (number, value) => {
    if (typeof value === "number") return [...varint(8 * number + VARINT), ...varint(value)];
    const bytes = typeof value === "string" ? new TextEncoder().encode(value) : value;
    const body = bytes instanceof Uint8Array ? bytes : encode(bytes);
    return [...varint(8 * number + DELIMITED), ...varint(body.length), ...body];
  };
  const all = ([number, values]) => [values ?? []].flat().flatMap((value) => field(number, value));
  return Uint8Array.from(Object.entries(fields).flatMap(all));
}

function varint(value) {
  return value < 0x80 ? [value] : [0x80 | (value % 0x80), ...varint(Math.floor(value / 0x80))];
}
