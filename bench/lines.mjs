/** Calls `onMessage` with each line of a stream, parsed. It copies a long line once, not per chunk. */
export const readMessages = (stream, onMessage) => {
  let parts = [];
  stream.on("data", (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(10); end !== -1; end = chunk.indexOf(10, start)) {
      const last = chunk.subarray(start, end);
      const line = parts.length === 0 ? last : Buffer.concat([...parts, last]);
      parts = [];
      start = end + 1;
      onMessage(JSON.parse(line.toString()));
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  });
};

export const writeMessage = (stream, message) => stream.write(`${JSON.stringify(message)}\n`);
