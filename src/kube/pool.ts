// Kept-alive connections. There is no limit and nothing is multiplexed, so a watch or a Lease renewal never waits behind
// a bulk write.
import type { Socket } from 'node:net';

/** Under the minute after which cloud load balancers drop an idle connection without a word. */
const KEEP_IDLE_MS = 50_000;

export interface ConnectionUser {
  onData(bytes: Buffer): void;
  /** With no error, the server closed it in good order. */
  onClose(error: Error | undefined): void;
}

export class Connection {
  readonly socket: Socket;
  /** Undefined while it is idle. */
  user: ConnectionUser | undefined;
  /** Since it was made, or last carried a reply. */
  idleSince = performance.now();
  /** When the server may be about to close it. */
  expiresAt = Infinity;

  constructor(socket: Socket) {
    this.socket = socket;
    // An exchange's own timer keeps the process alive, and an idle connection should not.
    socket.unref();
    socket.on('data', (bytes: Buffer) => (this.user ? this.user.onData(bytes) : this.close()));
    socket.on('error', this.#ended).on('end', this.#ended);
    socket.on('close', () => this.#ended(undefined));
  }

  close(): void {
    this.user = undefined;
    this.socket.destroy();
  }

  readonly #ended = (error?: Error): void => {
    const { user } = this;
    this.close();
    user?.onClose(error);
  };
}

export class Pool {
  readonly #dial: () => Promise<Socket>;
  /** The longest idle first. The newest is used, so that those a burst left over can expire. */
  readonly #idle: Connection[] = [];
  #retired = false;

  constructor(dial: () => Promise<Socket>) {
    this.#dial = dial;
  }

  takeIdle(): Connection | undefined {
    const now = performance.now();
    this.closeIdleBefore(now - KEEP_IDLE_MS);
    for (let connection = this.#idle.pop(); connection; connection = this.#idle.pop()) {
      if (!connection.socket.destroyed && now < connection.expiresAt) return connection;
      connection.close();
    }
    return undefined;
  }

  async connect(): Promise<Connection> {
    return new Connection(await this.#dial());
  }

  /** For one that has just carried a reply. */
  release(connection: Connection, serverIdleSeconds: number): void {
    connection.idleSince = performance.now();
    connection.expiresAt = connection.idleSince + (serverIdleSeconds - 1) * 1000;
    this.putBack(connection);
  }

  putBack(connection: Connection): void {
    // A server may answer before it has read the whole request, and the next would queue behind the rest.
    if (this.#retired || connection.socket.writableLength > 0) return connection.close();
    connection.user = undefined;
    this.#idle.push(connection);
  }

  closeIdleBefore(time: number): void {
    while ((this.#idle[0]?.idleSince ?? Infinity) < time) this.#idle.shift()?.close();
  }

  /** Closes idle connections now, and the others when their exchanges end. */
  retire(): void {
    this.#retired = true;
    this.closeIdleBefore(Infinity);
  }
}
