import { FragconvError } from "./errors.js";
import type { ModelSource } from "./options.js";

export async function bytesOf(source: ModelSource): Promise<Uint8Array<ArrayBuffer>> {
  if (source instanceof Uint8Array) return source.slice();
  if (source instanceof ArrayBuffer) return new Uint8Array(source.slice(0));
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (typeof source !== "string" && !(source instanceof URL)) {
    throw new FragconvError("Invalid", "a model is an address, a Uint8Array, an ArrayBuffer or a Blob");
  }
  try {
    const response = await fetch(source);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    throw new FragconvError("Io", `${source}: ${(cause as Error).message}`);
  }
}
