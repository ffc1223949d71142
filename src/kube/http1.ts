// HTTP/1.1 on the wire, as far as a client of JSON needs it (RFC 9112). It is written here because node:http builds two
// streams and a dozen listeners for each request, which cost the operator more CPU than its rules do. undici saves
// none of that over a burst, and its WebAssembly parser adds 35 MB to the peak.

const MAX_HEAD_BYTES = 65_536;
const NOTHING = Buffer.alloc(0);
const STATUS_LINE = /^HTTP\/1\.([01]) ([1-9]\d\d)(?=[ \r]|$)/;
const KNOWN_HEADER = /\r\n(content-length|transfer-encoding|connection|keep-alive|retry-after):[ \t]*([^\r]*)/gi;

/** `headers` holds names and values, alternating. Throws rather than let a path or a value end its line. */
export function formatRequest(method: string, path: string, headers: readonly string[], body?: string): Buffer {
  if (/[^\x21-\x7e]/.test(path)) throw new TypeError(`the path ${JSON.stringify(path)} has unescaped characters`);
  let head = `${method} ${path} HTTP/1.1\r\n`;
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index] ?? '';
    const value = headers[index + 1] ?? '';
    if (/[^\t\x20-\x7e\x80-\uffff]/.test(value)) throw new TypeError(`the header ${name} has control characters`);
    head += `${name}: ${value}\r\n`;
  }
  if (body !== undefined || method !== 'GET') head += `content-length: ${Buffer.byteLength(body ?? '')}\r\n`;
  return Buffer.from(`${head}\r\n${body ?? ''}`);
}

export interface ReplyHandler {
  onHead(status: number, retryAfter: string | undefined): void;
  onBody(bytes: Buffer): void;
}

/** Reads one reply, in whatever pieces it comes. Throws on anything that is not HTTP. */
export class ReplyReader {
  /** How long the server says that it keeps an idle connection. */
  idleSeconds = Infinity;
  readonly #handler: ReplyHandler;
  #expects: 'head' | 'body' | 'close' | 'chunkSize' | 'chunk' | 'chunkEnd' | 'trailer' | 'nothing' = 'head';
  /** The start of a head or a line whose end has yet to come. */
  #partial: Buffer = NOTHING;
  /** Bytes of the body, or of the chunk. */
  #remaining = 0;
  #keepAlive = false;

  constructor(handler: ReplyHandler) {
    this.#handler = handler;
  }

  get complete(): boolean {
    return this.#expects === 'nothing';
  }

  /** The reply gave no length, so the end of the connection is its proper end. */
  get endsWithConnection(): boolean {
    return this.#expects === 'close';
  }

  /** The connection may carry another request. */
  get reusable(): boolean {
    return this.complete && this.#keepAlive;
  }

  push(piece: Buffer): void {
    const bytes = this.#partial.length === 0 ? piece : Buffer.concat([this.#partial, piece]);
    this.#partial = NOTHING;
    for (let at = 0; at < bytes.length;) {
      if (this.#expects === 'nothing') {
        // These would pass for the next request's reply.
        this.#keepAlive = false;
        return;
      }
      const isBody = this.#expects === 'body' || this.#expects === 'chunk' || this.#expects === 'close';
      at = isBody ? this.#takeBody(bytes, at) : this.#takeText(bytes, at);
    }
  }

  #takeBody(bytes: Buffer, start: number): number {
    const end = Math.min(bytes.length, start + this.#remaining);
    this.#remaining -= end - start;
    if (this.#remaining === 0) this.#expects = this.#expects === 'chunk' ? 'chunkEnd' : 'nothing';
    this.#handler.onBody(bytes.subarray(start, end));
    return end;
  }

  #takeText(bytes: Buffer, start: number): number {
    const ending = this.#expects === 'head' ? '\r\n\r\n' : '\r\n';
    const end = bytes.indexOf(ending, start, 'latin1');
    if (end < 0) {
      const mayBeHttp = 'HTTP/'.startsWith(bytes.toString('latin1', start, start + 5));
      if (this.#expects === 'head' && !mayBeHttp) throw malformed('no status line');
      if (bytes.length - start > MAX_HEAD_BYTES) throw malformed('a head or line with no end');
      this.#partial = bytes.subarray(start);
      return bytes.length;
    }
    const text = bytes.toString('latin1', start, end);
    if (this.#expects === 'head') this.#readHead(text);
    else if (this.#expects === 'chunkSize') this.#readChunkSize(text);
    else if (text === '') this.#expects = this.#expects === 'trailer' ? 'nothing' : 'chunkSize';
    else if (this.#expects === 'chunkEnd') throw malformed('a chunk longer than its size');
    return end + ending.length;
  }

  #readHead(head: string): void {
    const line = STATUS_LINE.exec(head);
    if (!line) throw malformed('no status line');
    const status = Number(line[2]);
    if (status < 200) return;
    const headers = new Map<string | undefined, string | undefined>();
    for (let match = KNOWN_HEADER.exec(head); match; match = KNOWN_HEADER.exec(head)) {
      const name = match[1]?.toLowerCase();
      const value = match[2]?.trim();
      headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
    }
    this.#keepAlive = line[1] === '1' && !/\bclose\b/i.test(headers.get('connection') ?? '');
    this.idleSeconds = Number(/\btimeout=(\d+)/.exec(headers.get('keep-alive') ?? '')?.[1] ?? Infinity);
    if (status === 204 || status === 304) this.#expects = 'nothing';
    else this.#expectBody(headers.get('transfer-encoding'), headers.get('content-length'));
    this.#handler.onHead(status, headers.get('retry-after'));
  }

  #expectBody(encoding: string | undefined, length: string | undefined): void {
    if (encoding !== undefined) {
      if (encoding.toLowerCase() !== 'chunked' || length !== undefined)
        throw malformed('an unusable transfer-encoding');
      this.#expects = 'chunkSize';
    } else if (length !== undefined) {
      if (!/^\d{1,15}$/.test(length)) throw malformed('an unusable content-length');
      this.#remaining = Number(length);
      this.#expects = this.#remaining > 0 ? 'body' : 'nothing';
    } else {
      this.#remaining = Infinity;
      this.#expects = 'close';
    }
  }

  #readChunkSize(line: string): void {
    if (!/^[\da-f]{1,12}[ \t]*(;|$)/i.test(line)) throw malformed('an unusable chunk size');
    this.#remaining = parseInt(line, 16);
    this.#expects = this.#remaining > 0 ? 'chunk' : 'trailer';
  }
}

export class MalformedReply extends Error {
  readonly code = 'EPROTO';
}

function malformed(fault: string): MalformedReply {
  return new MalformedReply(`the reply is not valid HTTP: it has ${fault}`);
}
