const DIVIDER = "--- belay started a new process ---\n";

const nothing = (): string => "";

/** A server's stderr across restarts: a crash's last words outlast the start that follows it. */
export class ServerLog {
  #earlier = nothing;
  #latest = nothing;

  /** To be called with each new process. */
  follow(read: () => string = nothing): void {
    if (this.#latest().trim() !== "") this.#earlier = this.#latest;
    this.#latest = read;
  }

  text(): string {
    const earlier = this.#earlier();
    const latest = this.#latest();
    return earlier === "" || earlier === latest
      ? latest
      : `${earlier.trimEnd()}\n${DIVIDER}${latest}`;
  }
}
