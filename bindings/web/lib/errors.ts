/** The broad cause of a {@link FragconvError}. All but `Panic` are those of the Rust library's `ErrorKind`. */
export type ErrorKind =
  | "Io" | "Invalid" | "Unsupported" | "TooLarge" | "NoDriver" | "Compile" | "OutOfMemory" | "Driver" | "Numeric"
  | "Interrupted" | "Panic";

/** What went wrong. Its message names the thing, the numbers and the cause. */
export class FragconvError extends Error {
  override readonly name = "FragconvError";

  constructor(readonly kind: ErrorKind, message: string) {
    super(message);
  }
}
