import { Http2ServerResponse } from 'node:http2';

const HEADER_BYTES = 8;
const isCommand = (type) => type >> 8 === 0x04;

/**
 * From now on, counts the invocations that this process answers, and the journal entries that it writes. In Restate's
 * protocol each message begins with its type, flags and length.
 */
export function startCounting() {
  const counts = { invocations: 0, entries: 0 };
  const unread = new WeakMap();
  const { write } = Http2ServerResponse.prototype;
  Http2ServerResponse.prototype.write = function (chunk, ...rest) {
    if (!unread.has(this)) counts.invocations++;
    let bytes = Buffer.concat([unread.get(this) ?? Buffer.alloc(0), chunk]);
    while (bytes.length >= HEADER_BYTES && bytes.length >= HEADER_BYTES + bytes.readUInt32BE(4)) {
      if (isCommand(bytes.readUInt16BE(0))) counts.entries++;
      bytes = bytes.subarray(HEADER_BYTES + bytes.readUInt32BE(4));
    }
    unread.set(this, bytes);
    return write.call(this, chunk, ...rest);
  };
  return counts;
}
