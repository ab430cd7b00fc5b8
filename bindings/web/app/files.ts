// Picture files, through the module in `files/`.

import makeGlue from "#glue/fragconv_web_files";
import { bytesOf } from "../lib/files.js";
import type { Pixels } from "../lib/index.js";

interface Photo {
  width: number;
  height: number;
  channels: number;
  jpeg_quality?: number;
  had_more_bits: boolean;
  take_samples(): Uint8Array;
  write(pixels: Pixels, isJpeg: boolean, sink: { write(bytes: Uint8Array): void }): void;
}

interface Functions {
  Photo: { read(file: Uint8Array): Photo | undefined; plain(): Photo };
}

export interface Opened {
  pixels: Pixels;
  /** What the result will lack. */
  notes: string[];
  /** Makes a file in the same colour space. */
  save(pixels: Pixels, isJpeg: boolean): Blob;
}

/** For AVIF, HEIC and whatever else this browser reads. */
async function throughBrowser(file: Blob): Promise<Pixels> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(file.size ? "this is not a picture, or is damaged, or is of a kind that this browser cannot read" : "the file is empty");
  });
  const { width, height } = bitmap, data = new Uint8Array(width * height * 4);
  // In bands, since a phone has no canvas of more than 16 megapixels.
  const rows = Math.ceil(2 ** 22 / width), context = new OffscreenCanvas(width, rows).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error(`this browser has no canvas that is ${width} pixels wide`);
  for (let top = 0; top < height; top += rows) {
    context.clearRect(0, 0, width, rows);
    context.drawImage(bitmap, 0, -top);
    data.set(context.getImageData(0, 0, width, Math.min(rows, height - top)).data, top * width * 4);
  }
  bitmap.close();
  if (data.some((value, at) => at % 4 === 3 && value < 255)) return { width, height, data };
  for (let at = 0; at < width * height * 3; at++) data[at] = data[at + Math.floor(at / 3)];
  return { width, height, channels: 3, data: data.subarray(0, width * height * 3) };
}

export async function open(file: Blob): Promise<Opened> {
  const glue = makeGlue<Functions>();
  await glue({ module_or_path: (await bytesOf(new URL("./files.wasm", import.meta.url))).buffer });
  const photo = glue.Photo.read(await bytesOf(file));
  const save = (pixels: Pixels, isJpeg: boolean): Blob => {
    const parts: Blob[] = [];
    (photo ?? glue.Photo.plain()).write(pixels, isJpeg, { write: (bytes) => parts.push(new Blob([bytes.slice()])) });
    return new Blob(parts, { type: isJpeg ? "image/jpeg" : "image/png" });
  };
  if (!photo) return { pixels: await throughBrowser(file), notes: ["The browser read it, as 8-bit sRGB."], save };
  const { width, height, channels, jpeg_quality: jpegQuality } = photo;
  const notes = photo.had_more_bits ? ["Its 16 bits became 8."] : file.type === "image/gif" ? ["Only its first frame is used."] : [];
  return { pixels: { width, height, channels, jpegQuality, data: photo.take_samples() }, notes, save };
}
