// The app, through its controls. Screenshots are left in `SHOTS`, if that names a folder.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { built, command, fixture, furthest, made, open, samples, scratch, serve } from "./rig.mjs";

const app = `${await serve(join(built, "app"))}/index.html`;
const job = (page, at) => page.locator("#jobs li").nth(at);

async function saved(page, link) {
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  await download.saveAs(join(scratch, download.suggestedFilename()));
  return join(scratch, download.suggestedFilename());
}

async function assertAsTheCommand(page, at, file, ...words) {
  await job(page, at).locator("a:visible, .bad").waitFor();
  assert.match(await job(page, at).getByRole("status").textContent(), / to \d+×\d+ in /);
  const own = await saved(page, job(page, at).getByText("Save"));
  command("upscale", file, "-o", "expected.png", ...words);
  const difference = furthest(samples(own), samples(join(scratch, "expected.png")));
  assert.ok(difference <= 1, `${file} is off by ${difference}`);
  return readFileSync(own);
}

async function assertFits(page, name) {
  for (const [width, height] of [[390, 844], [1280, 800]]) {
    await page.setViewportSize({ width, height });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, name);
    if (process.env.SHOTS) await page.screenshot({ path: join(process.env.SHOTS, `${name}-${width}.png`), fullPage: true });
  }
}

test("a damaged picture or model gets a message, and the next one comes out as the command's", async () => {
  const page = await open(app), turned = fixture("media/faces.jpg"), model = fixture("picture-networks/nhwc-x2.onnx");
  await assertFits(page, "enlarge-empty");
  writeFileSync(join(scratch, "<cut>.jpg"), readFileSync(made("whole.jpg")).subarray(0, 5000));
  writeFileSync(join(scratch, "cut.onnx"), readFileSync(model).subarray(0, 60));
  await page.setInputFiles("#pictures", [join(scratch, "<cut>.jpg"), turned]);
  assert.match(await job(page, 0).locator(".bad").textContent(), /JPEG data is cut off/);
  assert.equal((await assertAsTheCommand(page, 1, turned)).readUInt32BE(16), 48, "it is upright");

  const chooseModel = async (file) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.locator("#model").press("End")]);
    await chooser.setFiles(file);
  };
  await chooseModel(join(scratch, "cut.onnx"));
  assert.match(await job(page, 1).locator(".bad").textContent(), /ONNX|model/);
  await chooseModel(model);
  await page.locator("#model option:checked", { hasText: "nhwc" }).waitFor({ state: "attached" });
  await assertAsTheCommand(page, 1, turned, "--model", model);
  assert.deepEqual(page.complaints, []);
});

test("dropped and pasted pictures keep their alpha and their colour space, at any scale", async () => {
  const page = await open(app, { hasTouch: true });
  const soft = made("soft.png", "-vf", "crop=160:120:100:60,format=rgba,geq=r='r(X,Y)':g='g(X,Y)':b='b(X,Y)':a='min(255,3*X)'");
  command("filter", fixture("media/profile.avif"), "-o", "profiled.png", "--kernel", "identity");
  const hand = (kind, file) => page.evaluate(([kind, bytes]) => {
    const dataTransfer = new DataTransfer(), options = { dataTransfer, clipboardData: dataTransfer, bubbles: true };
    dataTransfer.items.add(new File([new Uint8Array(bytes)], `${kind}.png`));
    document.body.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
  }, [kind, [...readFileSync(file)]]);
  await hand("paste", join(scratch, "profiled.png"));
  assert.ok((await assertAsTheCommand(page, 0, join(scratch, "profiled.png"))).includes("iCCP"));
  await page.selectOption("#format", "jpg");
  assert.ok(readFileSync(await saved(page, job(page, 0).getByText("Save"))).includes("ICC_PROFILE"));
  await hand("drop", soft);
  assert.match(await job(page, 1).locator(".bad").textContent(), /transparency/);
  await page.selectOption("#format", "png");
  await page.selectOption("#scale", "1.5");
  await page.selectOption("#denoise", "strong");
  await assertAsTheCommand(page, 1, soft, "--scale", "1.5", "--denoise", "strong");
  await page.selectOption("#model", "fast");
  await assertAsTheCommand(page, 1, soft, "--scale", "1.5", "--denoise", "strong", "--fast");
  await page.selectOption("#model", "built-in");
  await assertAsTheCommand(page, 1, soft, "--scale", "1.5", "--denoise", "strong");

  const width = async () => (await page.locator("#after").boundingBox()).width, before = await width();
  await page.locator("#view").press("+");
  assert.ok(await width() > before);
  await page.locator("#split").tap({ position: { x: 200, y: 16 } });
  assert.ok(Number(await page.inputValue("#split")) < 40);
  await assertFits(page, "enlarge-done");
  await page.setInputFiles("#pictures", fixture("media/turned.avif"));
  assert.match(await job(page, 2).locator(".bad, p:has-text('×')").textContent(), /The browser read it/);
  assert.deepEqual(page.complaints, []);
});

test("the page answers clicks while a photograph of 3 megapixels is enlarged, and another can be cancelled", async (t) => {
  const [page, photo] = [await open(app), made("photo.jpg", "-vf", "scale=2000:1500,noise=alls=4", "-q:v", "3")];
  await page.evaluate(() => {
    globalThis.delays = [];
    addEventListener("click", (event) => globalThis.delays.push(performance.now() - event.timeStamp));
  });
  await page.setInputFiles("#pictures", [photo, photo]);
  await job(page, 1).getByRole("button", { name: "Cancel" }).click();
  await page.waitForFunction(() => document.querySelector("#jobs progress").value > 0);
  await assertFits(page, "enlarge-working");
  const { x, y } = await page.locator("h1").boundingBox();
  while (await job(page, 0).locator("progress").isVisible()) await page.mouse.click(x + 5, y + 5, { delay: 300 });
  const delays = await page.evaluate("delays");
  t.diagnostic(`${delays.length} clicks, answered within ${Math.round(Math.max(...delays))} ms; ${await job(page, 0).getByRole("status").textContent()}`);
  assert.ok(delays.length > 3, "clicks were answered before the end");
  await assertAsTheCommand(page, 0, photo);
  await assertFits(page, "enlarge-photo");

  await job(page, 1).getByText("Try again").click();
  await page.waitForFunction(() => document.querySelectorAll("#jobs progress")[1].value > 0);
  await job(page, 1).getByRole("button", { name: "Cancel" }).click();
  await job(page, 1).getByText("Cancelled").waitFor();
  assert.deepEqual(page.complaints, []);
});

test("a video and the camera play through a model, and a damaged video gets a message", async () => {
  const page = await open(`${app}#live`), clip = made("clip.webm", "-vf", "crop=160:96:100:60,loop=20:1");
  await assertFits(page, "live-empty");
  await page.setInputFiles("#clip", { name: "cut.webm", mimeType: "video/webm", buffer: readFileSync(clip).subarray(0, 40) });
  assert.match(await page.locator("#live-trouble:visible").textContent(), /damaged/);
  await page.setInputFiles("#clip", clip);
  const shown = page.locator("#rate:has-text('frames'), #live-trouble:visible");
  assert.match(await shown.textContent(), /frames a second, 160×96 to 320×192/);
  const [before, after] = await page.evaluate(() => ["video", "frame"].map((id) => {
    const context = new OffscreenCanvas(160, 96).getContext("2d");
    context.drawImage(document.getElementById(id), 0, 0, 160, 96);
    return [...context.getImageData(0, 0, 160, 96).data];
  }));
  const apart = before.reduce((sum, level, at) => sum + Math.abs(level - after[at]), 0) / before.length;
  assert.ok(apart < 3 && new Set(after).size > 100, `${apart}`);
  await assertFits(page, "live-playing");
  await page.click("#camera");
  assert.match(await shown.textContent(), /frames a second, 640×360/);
  const track = await page.evaluateHandle(() => document.getElementById("video").srcObject.getTracks()[0]);
  await page.getByRole("link", { name: "Enlarge" }).click();
  await page.waitForFunction((track) => track.readyState === "ended", track);
  assert.deepEqual(page.complaints, []);
});

test("the device's report passes, and opens in bench --compare", async () => {
  const page = await open(`${app}#device`);
  await page.locator("#facts dd").first().waitFor();
  await assertFits(page, "device-empty");
  await page.locator("#test").press("Enter");
  await page.locator("#report:visible, .bad").first().waitFor();
  assert.match(await page.textContent("#checked"), /^\d\d+ checks passed, 0 failed/, await page.textContent("#failures"));
  await assertFits(page, "device-done");
  const report = await saved(page, page.locator("#report"));
  writeFileSync(join(scratch, "own.json"), command("bench", "--layer", "in=16", "--engine", "fragment", "--runs", "1", "--optimize", "startup", "--json"));
  assert.match(command("bench", "--compare", "own.json", report), /fragment +[\d.]+ +[\d.]+ +([\d.]+x|as fast)/);
  assert.deepEqual(page.complaints, []);
});

test("it says what is wrong without WebGL 2, or without float targets", async () => {
  for (const [script, words] of [
    ["OffscreenCanvas.prototype.getContext = HTMLCanvasElement.prototype.getContext = () => null", /no WebGL 2/],
    ["WebGL2RenderingContext.prototype.getSupportedExtensions = () => []", /cannot draw to float/],
  ]) {
    const page = await open(app, {}, script);
    assert.match(await page.locator("#trouble", { hasText: "Nothing" }).textContent(), words);
    await assertFits(page, "trouble");
    assert.deepEqual(page.complaints, []);
  }
});
