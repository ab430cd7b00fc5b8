// What the tests share: a server for the built package, and Chromium. `FRAGCONV_WEB` is the folder that `build` wrote,
// and `FRAGCONV` the command.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join, normalize } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

export const root = join(import.meta.dirname, "../../..");
export const built = process.env.FRAGCONV_WEB;
export const fixture = (name) => join(root, "fixtures", name);
export const scratch = mkdtempSync(join(tmpdir(), "fragconv-"));
export const command = (...words) => execFileSync(process.env.FRAGCONV, words, { cwd: scratch, encoding: "utf8", stdio: "pipe" });

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css" };
const endings = [() => rmSync(scratch, { recursive: true, force: true })];
after(async () => {
  for (const end of endings.reverse()) await end();
});

/** Serves a folder as plainly as can be, with the fixtures beside it, and gives its address. `onPost` hears of each body. */
export async function serve(folder, onPost) {
  const server = createServer(async (request, response) => {
    if (request.method === "POST") return response.end(onPost(Buffer.concat(await request.toArray()).toString()));
    const path = normalize(decodeURIComponent(request.url));
    try {
      const body = path === "/blank.html" ? '<!doctype html><link rel="icon" href="data:,">' : readFileSync(join(path.startsWith("/fixtures/") ? root : folder, path));
      response.writeHead(200, { "Content-Type": TYPES[extname(path)] ?? "application/octet-stream" }).end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  endings.push(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

let browser;

/** A new page. Its `complaints` are what reached the console, and any request that left its own server. */
export async function open(address, options = {}, first = "") {
  if (!browser) {
    const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    const args = ["--enable-gpu", "--ignore-gpu-blocklist", "--disable-gpu-watchdog", "--use-gl=angle", `--use-angle=${process.env.ANGLE ?? "gl-egl"}`,
      "--disable-quic", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"];
    browser = await chromium.launch({ executablePath, args });
    endings.push(() => browser.close());
  }
  for (const context of browser.contexts()) await context.close();
  const page = await browser.newPage(options);
  page.setDefaultTimeout(Number(process.env.PATIENCE_S ?? 900) * 1000);
  page.complaints = [];
  page.on("pageerror", (error) => page.complaints.push(error.message));
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && page.complaints.push(message.text()));
  page.on("request", (request) => request.url().includes(new URL(address).host) || page.complaints.push(request.url()));
  if (first) await page.addInitScript(first);
  await page.goto(address);
  return page;
}

/** A picture file's samples as RGBA, which ffmpeg neither turns nor converts to another colour space. */
export const samples = (file) =>
  execFileSync("ffmpeg", ["-v", "error", "-noautorotate", "-i", file, "-f", "rawvideo", "-pix_fmt", "rgba", "-"], { maxBuffer: 1 << 30 });

/** Makes a file in the scratch folder from the photograph. */
export function made(name, ...words) {
  execFileSync("ffmpeg", ["-v", "error", "-y", "-i", fixture("cat.png"), ...words, join(scratch, name)]);
  return join(scratch, name);
}

export const furthest = (a, b) => (a.length === b.length && a.length > 0 ? a.reduce((most, value, at) => Math.max(most, Math.abs(value - b[at])), 0) : Infinity);
