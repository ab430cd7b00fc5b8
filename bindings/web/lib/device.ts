// What the browser's driver is, and whether it is right.

import { Instance, sharedInstance } from "./instance.js";
import type { RunOptions } from "./options.js";

/** As in `fragconv selftest --json`. */
export interface DeviceInfo {
  /** A browser may hide the real name. */
  renderer: string;
  vendor: string;
  version: string;
  level: string;
  software: boolean;
  texture_size: number;
  array_layers: number;
  draw_buffers: number;
  features: string[];
  /** What the driver claims but failed at, each with what is done instead. */
  workarounds: string[];
  /** Why nothing can be run here, if that is so. */
  defect: string | null;
  shaped_for: string;
}

export interface SelfTest {
  driver: DeviceInfo;
  passed: number;
  failed: number;
  checks: { name: string; failure: string | null }[];
}

/** Throws if there is no WebGL 2, or it cannot draw to floats. */
export async function deviceInfo(): Promise<DeviceInfo> {
  return (await sharedInstance()).info as DeviceInfo;
}

/** Does `work` in an instance that nothing else waits for. */
export async function alone<T>(work: (instance: Instance) => Promise<T>): Promise<T> {
  const instance = await Instance.open();
  return work(instance).finally(() => instance.close());
}

/** Holds every engine and shader to the CPU, as `fragconv selftest` does. */
export function selfTest({ signal, onProgress }: RunOptions = {}): Promise<SelfTest> {
  return alone(async (instance) => {
    const checks: SelfTest["checks"] = [];
    const checked = (name: string, failure: string | undefined, total: number): boolean => {
      const done = checks.push({ name, failure: failure ?? null });
      if (onProgress) queueMicrotask(() => onProgress(done, total));
      return !signal?.aborted;
    };
    await instance.do((native) => native.self_test({ checked }));
    signal?.throwIfAborted();
    const failed = checks.filter((check) => check.failure).length;
    return { driver: instance.info as DeviceInfo, passed: checks.length - failed, failed, checks };
  });
}
