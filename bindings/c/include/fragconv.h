// fragconv: convolutional networks on plain OpenGL 3.x. Made by cbindgen from bindings/c/src; do not edit.
//
// Ownership: a handle is yours until you pass it to its `free` function. A session keeps what it needs of its device
// and its model, so they may be freed in any order. Every other pointer is only borrowed, for the length of the call.
//
// Threads: a device and a session belong to the thread that made them, and on any other each call is an error, `free`
// included. A model may be shared.
//
// Errors: a null pointer is an error, except in `free`. A call that fails to make a handle stores null.

#ifndef FRAGCONV_H
#define FRAGCONV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAGCONV_MAX_RANK 8

// How a call ended. Later releases may add errors.
typedef enum FragconvStatus {
  FRAGCONV_STATUS_OK = 0,
  // A pointer is null, or a model, a size or a name is malformed or does not fit the others.
  FRAGCONV_STATUS_INVALID = 1,
  // A file could not be read.
  FRAGCONV_STATUS_IO = 2,
  // The request is sound, but fragconv or this driver cannot run it.
  FRAGCONV_STATUS_UNSUPPORTED = 3,
  // Something is past a stated limit.
  FRAGCONV_STATUS_TOO_LARGE = 4,
  // No OpenGL context could be opened.
  FRAGCONV_STATUS_NO_DRIVER = 5,
  // The driver refused a shader.
  FRAGCONV_STATUS_COMPILE = 6,
  FRAGCONV_STATUS_OUT_OF_MEMORY = 7,
  // The driver reported an error, lost the context or dropped a draw.
  FRAGCONV_STATUS_DRIVER = 8,
  // A value did not fit its storage.
  FRAGCONV_STATUS_NUMERIC = 9,
  // The handle belongs to another thread.
  FRAGCONV_STATUS_WRONG_THREAD = 10,
  // A fault in fragconv.
  FRAGCONV_STATUS_INTERNAL = 11,
} FragconvStatus;

// An OpenGL context: fragconv's own, or yours.
typedef struct FragconvDevice FragconvDevice;

// A network.
typedef struct FragconvModel FragconvModel;

// A model that is set up on a device. Only its first run at each size is slow.
typedef struct FragconvSession FragconvSession;

// Returns the address of the OpenGL function of this name, or null.
typedef void *(*FragconvLoader)(const char *name, void *user);

// The length of each of `rank` axes, outermost first.
typedef struct FragconvShape {
  size_t rank;
  size_t lengths[FRAGCONV_MAX_RANK];
} FragconvShape;

// An input: `count` floats in row-major order.
typedef struct FragconvTensor {
  const float *data;
  size_t count;
  struct FragconvShape shape;
} FragconvTensor;

// Room for exactly the `count` floats of an output.
typedef struct FragconvBuffer {
  float *data;
  size_t count;
} FragconvBuffer;

// One of your `GL_TEXTURE_2D`s, of any normalised or float format.
typedef struct FragconvTexture {
  uint32_t name;
  uint32_t width;
  uint32_t height;
  // How many of RGBA the model reads. With 0, as many as it declares, or else 3.
  uint32_t channels;
  // Row 0 is the bottom of the picture, as in what OpenGL has drawn.
  bool bottom_up;
} FragconvTexture;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens a context that needs no display, on real hardware if there is any.
enum FragconvStatus fragconv_device_open(struct FragconvDevice **device);

// Works in your context, which must be current now and in each later call, and must outlive the device and its
// sessions. Every call leaves your GL state as it found it. `user` is passed to `loader`, and may be null.
enum FragconvStatus fragconv_device_from_loader(FragconvLoader loader, void *user, struct FragconvDevice **device);

enum FragconvStatus fragconv_device_free(struct FragconvDevice *device);

// Reads an ONNX file, whose path is in UTF-8.
enum FragconvStatus fragconv_model_load(const char *path, struct FragconvModel **model);

// Reads an ONNX model that has no external data.
enum FragconvStatus fragconv_model_from_bytes(const void *bytes, size_t size, struct FragconvModel **model);

// The built-in upscaler for pictures. It enlarges `[1, channels, height, width]` twofold: grey or RGB, with or without
// alpha, from 0 to 1. In Rust this is `Effect::upscaler`, and not `Model::upscaler`, which takes only luma.
enum FragconvStatus fragconv_model_upscaler(struct FragconvModel **model);

// The same with a tenth of the work, for video on an old GPU.
enum FragconvStatus fragconv_model_fast_upscaler(struct FragconvModel **model);

// An input's name, which lasts as long as the model; or null past the last input.
const char *fragconv_model_input_name(const struct FragconvModel *model, size_t index);

// The same for an output.
const char *fragconv_model_output_name(const struct FragconvModel *model, size_t index);

enum FragconvStatus fragconv_model_free(struct FragconvModel *model);

// `options` is empty, or settings as in `"engine=compute,precision=f16,optimize=throughput"`.
enum FragconvStatus fragconv_session_new(struct FragconvDevice *device,
                                         const struct FragconvModel *model,
                                         const char *options,
                                         struct FragconvSession **session);

// Stores the shape that each of the model's outputs has for these inputs.
enum FragconvStatus fragconv_session_output_shapes(struct FragconvSession *session,
                                                   const struct FragconvTensor *inputs,
                                                   size_t input_count,
                                                   struct FragconvShape *shapes,
                                                   size_t output_count);

// Runs the model on its inputs, in order. No output may overlap an input or another output. After an error, they may
// be partly written.
enum FragconvStatus fragconv_session_run(struct FragconvSession *session,
                                         const struct FragconvTensor *inputs,
                                         size_t input_count,
                                         const struct FragconvBuffer *outputs,
                                         size_t output_count);

// Stores the size that `fragconv_session_run_texture` needs of its output.
enum FragconvStatus fragconv_session_texture_size(struct FragconvSession *session,
                                                  const struct FragconvTexture *input,
                                                  uint32_t *width,
                                                  uint32_t *height);

// Runs a picture-to-picture model from one of your textures to another, on a device from a loader. After the first
// call at a size, it only queues draws, and returns any error of an earlier frame that the GPU has finished.
enum FragconvStatus fragconv_session_run_texture(struct FragconvSession *session,
                                                 const struct FragconvTexture *input,
                                                 const struct FragconvTexture *output);

// Waits for the frames that `fragconv_session_run_texture` has queued, and returns the first error that they had.
enum FragconvStatus fragconv_session_finish_frames(struct FragconvSession *session);

enum FragconvStatus fragconv_session_free(struct FragconvSession *session);

// Why this thread's last failed call failed, in UTF-8. The text is fragconv's, and lasts until the next failure.
const char *fragconv_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FRAGCONV_H */
