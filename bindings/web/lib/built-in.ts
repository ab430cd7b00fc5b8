// The module holds only the default model. The others are fetched when a picture first needs one.

import FILES from "#models";
import { FragconvError } from "./errors.js";
import { bytesOf } from "./files.js";

const fetched = new Map<string, Uint8Array | Error | undefined>();

async function fetchFile(name: string): Promise<Uint8Array> {
  const { address, length } = FILES[name], bytes = await bytesOf(address);
  // Some servers answer every address with their front page.
  if (bytes.length !== length) throw new FragconvError("Io", `${address} is not this release's ${name}`);
  return bytes;
}

/** Asked again and again until it gives the file, or throws. */
export function builtInFile(name: string): Uint8Array | undefined {
  const known = fetched.get(name), note = (outcome?: Uint8Array | Error): unknown => fetched.set(name, outcome);
  if (known instanceof Error) {
    fetched.delete(name);
    throw known;
  }
  if (!fetched.has(name)) {
    note();
    fetchFile(name).then(note, note);
  }
  return known;
}
