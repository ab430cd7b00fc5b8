// The modules that `bundle.mjs` makes.

/** wasm-bindgen's script inside a function, so that each instance has a copy of its own. */
declare module "#glue/*" {
  export default function makeGlue<Functions, Exports = unknown>(
    page?: object,
  ): Functions & ((options: { module_or_path: WebAssembly.Module | ArrayBuffer }) => Promise<Exports>);
}

/** The files of `models/`, with addresses that a bundler can follow. */
declare module "#models" {
  const files: Record<string, { address: URL; length: number }>;
  export default files;
}
