// The package as others get it: its size, installed from its archive, through Vite, and in Firefox.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { built, fixture, open, scratch, serve } from "./rig.mjs";

const PROGRAM = `import * as ort from "fragconv";
const session = await ort.InferenceSession.create("./model.onnx");
const { y } = await session.run({ x: new ort.Tensor("float32", [1.5, -1.5], [2]) });
const canvas = document.createElement("canvas");
await ort.upscale(new ImageData(4, 4), canvas, { denoise: "strong" });
document.title = \`\${y.data} \${canvas.width}\`;
`;

test("the module and its WebAssembly take at most a million bytes, gzipped", (t) => {
  const bytes = ["fragconv.mjs", "fragconv.wasm"].reduce((sum, name) => sum + gzipSync(readFileSync(join(built, name))).length, 0);
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes <= 1_000_000, `${bytes}`);
});

test("installed in an empty folder, it runs from a plain page and through Vite, and its types hold", async (t) => {
  const folder = join(scratch, "user"), write = (name, text) => writeFileSync(join(folder, name), text);
  const run = (...words) => execFileSync(words[0], words.slice(1), { cwd: folder, encoding: "utf8" }).trim();
  mkdirSync(join(folder, "public"), { recursive: true });
  write("package.json", '{"type": "module"}');
  run("npm", "install", "--silent", "--no-audit", "--no-fund", `./${run("npm", "pack", "--silent", built)}`, "vite@8");
  for (const place of [".", "public"]) copyFileSync(fixture("defaults/floor/model.onnx"), join(folder, place, "model.onnx"));
  const head = '<!doctype html><link rel="icon" href="data:,">', map = { imports: { fragconv: "./node_modules/fragconv/fragconv.mjs" } };
  write("plain.html", `${head}<script type="importmap">${JSON.stringify(map)}</script><script type="module">${PROGRAM}</script>`);
  write("index.html", `${head}<script type="module" src="main.ts"></script>`);
  write("main.ts", PROGRAM);
  run(join(import.meta.dirname, "../node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "main.ts");
  run("npx", "vite", "build", "--logLevel", "error");

  const { createServer } = await import(join(folder, "node_modules/vite/dist/node/index.js"));
  const vite = await (await createServer({ root: folder, server: { host: "127.0.0.1" }, logLevel: "error" })).listen();
  t.after(() => vite.close());
  for (const address of [`${await serve(folder)}/plain.html`, `${await serve(join(folder, "dist"))}/index.html`, vite.resolvedUrls.local[0]]) {
    const page = await open(address);
    while (!(await page.title()) && page.complaints.length === 0) await page.waitForTimeout(200);
    assert.deepEqual([await page.title(), page.complaints], ["1,-2 8", []], address);
  }
});

test("Firefox passes the self-test", { timeout: 3_600_000 }, async (t) => {
  let server;
  const posted = new Promise((resolve) => (server = serve(scratch, resolve)));
  for (const name of ["fragconv.mjs", "fragconv.wasm"]) copyFileSync(join(built, name), join(scratch, name));
  writeFileSync(join(scratch, "test.html"), `<script type="module">import { selfTest } from "./fragconv.mjs";
    fetch("result", { method: "POST", body: JSON.stringify(await selfTest().catch((error) => ({ error: error.message }))) });</script>`);
  const preferences = { "webgl.force-enabled": true, "network.dns.disabled": true, "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false, "datareporting.policy.dataSubmissionEnabled": false, "browser.aboutwelcome.enabled": false };
  mkdirSync(join(scratch, "profile"));
  writeFileSync(join(scratch, "profile/user.js"), Object.entries(preferences).map(([name, value]) => `user_pref("${name}", ${value});\n`).join(""));
  const words = ["--auto-servernum", process.env.FIREFOX ?? "firefox-esr", "--no-remote", "--profile", join(scratch, "profile"), `${await server}/test.html`];
  const firefox = spawn("xvfb-run", words, { stdio: "ignore", detached: true }), ended = once(firefox, "exit");
  const { error, passed, checks, driver } = JSON.parse(await Promise.race([posted, ended.then(() => '{"error": "Firefox ended"}')]));
  if (firefox.exitCode === null) process.kill(-firefox.pid);
  await ended;
  assert.deepEqual([error, checks?.filter((check) => check.failure)], [undefined, []]);
  t.diagnostic(`${passed} checks on ${driver.renderer}`);
  assert.ok(passed > 40);
});
