// @ts-check
// `bundle.mjs MODULES DIR` makes the package and the app, given the folder of the built modules and their glue.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { build } from "esbuild";

const [modules, out] = process.argv.slice(2), here = import.meta.dirname, root = join(here, "../.."), app = join(out, "app");
const read = (/** @type {string[]} */ ...path) => readFileSync(join(...path), "utf8");

const models = readdirSync(join(root, "models")).filter((name) => name.endsWith(".onnx"));
const modelEntry = (/** @type {string} */ name) =>
  `"${name}": { address: new URL("./models/${name}", import.meta.url), length: ${statSync(join(root, "models", name)).size} }`;

/** @type {import("esbuild").Plugin} `lib/generated.d.ts` describes what this makes. */
const generated = {
  name: "generated",
  setup(bundler) {
    bundler.onResolve({ filter: /^#/ }, ({ path }) => ({ path, namespace: "generated" }));
    bundler.onLoad({ filter: /^#models$/, namespace: "generated" }, () => ({ contents: `export default { ${models.map(modelEntry)} };` }));
    bundler.onLoad({ filter: /^#glue/, namespace: "generated" }, ({ path }) =>
      ({ contents: `export default function (page) {\n${read(modules, `${basename(path)}.js`)}\nreturn wasm_bindgen;\n}` }));
  },
};

/** The licences of all that is compiled in. */
function notices() {
  const cargo = (/** @type {string} */ words) => execFileSync("cargo", words.split(" "), { cwd: here, encoding: "utf8", maxBuffer: 1 << 28 });
  const used = new Set(cargo("tree --locked -p fragconv-web -p fragconv-web-files --target wasm32-unknown-unknown -e normal,no-proc-macro --prefix none")
    .split("\n").map((line) => line.split(" ", 2).join(" ")));
  /** @type {{name: string, version: string, license: string, manifest_path: string, source: ?string}[]} */
  const crates = JSON.parse(cargo("metadata --locked --format-version 1 --filter-platform wasm32-unknown-unknown")).packages;
  const texts = crates.filter(({ name, version, source }) => source && used.has(`${name} v${version}`)).map(({ name, license, manifest_path }) => {
    const files = readdirSync(dirname(manifest_path)).filter((file) => /^licen[cs]e/i.test(file));
    const chosen = / AND /.test(license) ? files : [files.find((file) => /MIT/.test(file)) ?? files[0]].filter(Boolean);
    return [`${name} (${license})`, ...chosen.map((file) => read(dirname(manifest_path), file))].join("\n\n");
  });
  const others = "onnxruntime-common, copyright Microsoft Corporation, and Rust's standard library, copyright the Rust Project Contributors, are under the MIT licence too.";
  return [`fragconv\n\n${read(root, "LICENSE")}\n${others}\n`, ...texts].join(`\n${"-".repeat(80)}\n`);
}

for (const folder of ["app", "models", "types"]) rmSync(join(out, folder), { recursive: true, force: true });
/** @type {import("esbuild").BuildOptions} */
const common = { absWorkingDir: here, bundle: true, minify: true, format: "esm", target: "es2022", plugins: [generated], logLevel: "warning" };
await build({ ...common, entryPoints: ["lib/index.ts"], outfile: join(out, "fragconv.mjs") });
await build({ ...common, entryPoints: ["app/main.ts", "app/worker.ts"], outdir: app });
execFileSync(join(here, "node_modules/.bin/tsc"), ["-p", join(here, "lib"), "--outDir", join(out, "types")], { stdio: "inherit" });

const manifest = JSON.parse(read(here, "package.json"));
writeFileSync(join(out, "package.json"), JSON.stringify({ ...manifest, devDependencies: undefined, scripts: undefined }, null, 2));
copyFileSync(join(root, "docs/web.md"), join(out, "README.md"));
for (const folder of [out, app]) {
  copyFileSync(join(modules, "fragconv_web.wasm"), join(folder, "fragconv.wasm"));
  mkdirSync(join(folder, "models"));
  for (const name of [...models, "README.md"]) copyFileSync(join(root, "models", name), join(folder, "models", name));
}
copyFileSync(join(modules, "fragconv_web_files.wasm"), join(app, "files.wasm"));
for (const file of ["index.html", "style.css"]) copyFileSync(join(here, "app", file), join(app, file));
writeFileSync(join(out, "NOTICES.txt"), notices());
copyFileSync(join(out, "NOTICES.txt"), join(app, "NOTICES.txt"));
