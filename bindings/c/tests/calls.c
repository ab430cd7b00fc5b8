// Right and wrong calls. The argument is the path of the built-in model's file.

#include <assert.h>
#include <fragconv.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) assert((call) == FRAGCONV_STATUS_OK)
#define FAILS(status, words, call) assert((call) == FRAGCONV_STATUS_##status && strstr(fragconv_last_error(), words))

static FragconvDevice *device;
static FragconvModel *model;
static FragconvSession *session;

static void *on_another_thread(void *unused) {
    FragconvSession *other;
    assert(!*fragconv_last_error() && !strcmp(fragconv_model_input_name(model, 0), "luma"));
    FAILS(WRONG_THREAD, "another thread", fragconv_session_new(device, model, "", &other));
    FAILS(WRONG_THREAD, "another thread", fragconv_session_run(session, NULL, 0, NULL, 0));
    FAILS(WRONG_THREAD, "another thread", fragconv_session_free(session));
    FAILS(WRONG_THREAD, "another thread", fragconv_device_free(device));
    return unused;
}

static void *find_nothing(const char *name, void *user) {
    (void)name;
    return user;
}

int main(int count, char **words) {
    static char bytes[1 << 20];
    FILE *file = fopen(words[count - 1], "rb");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    FAILS(IO, "missing.onnx", fragconv_model_load("missing.onnx", &model));
    FAILS(INVALID, "UTF-8", fragconv_model_load("\xff", &model));
    FAILS(INVALID, "null", fragconv_model_load(NULL, &model));
    FAILS(INVALID, "null", fragconv_model_upscaler(NULL));
    FAILS(INVALID, "null", fragconv_model_fast_upscaler(NULL));
    FAILS(INVALID, "", fragconv_model_from_bytes(bytes, size / 2, &model));
    FAILS(INVALID, "null", fragconv_device_from_loader(NULL, NULL, &device));
    assert(fragconv_device_from_loader(find_nothing, NULL, &device) != FRAGCONV_STATUS_OK && !device && !model);
    OK(fragconv_model_load(words[count - 1], &model));
    OK(fragconv_model_free(model));
    OK(fragconv_model_from_bytes(bytes, size, &model));
    assert(fragconv_model_output_name(model, 0) && !fragconv_model_output_name(model, 1) && !fragconv_model_input_name(NULL, 0));

    FragconvSession *oracle;
    OK(fragconv_device_open(&device));
    FAILS(INVALID, "vulkan", fragconv_session_new(device, model, "engine=vulkan", &session));
    FAILS(INVALID, "speed", fragconv_session_new(device, model, "speed=11", &session));
    FAILS(INVALID, "null", fragconv_session_new(NULL, model, "", &session));
    OK(fragconv_session_new(device, model, "engine=fragment, optimize=startup", &session));
    OK(fragconv_session_new(device, model, "engine=cpu", &oracle));
    pthread_t thread;
    pthread_create(&thread, NULL, on_another_thread, NULL);
    pthread_join(thread, NULL);
    OK(fragconv_model_free(model));
    OK(fragconv_device_free(device));

    float x[6 * 8], *got = malloc(4 * sizeof x), want[12 * 16];
    for (int at = 0; at < 6 * 8; at++) x[at] = at % 7 / 7.0f;
    FragconvTensor input = {x, 6 * 8, {4, {1, 1, 6, 8}}};
    FragconvShape shape;
    FAILS(INVALID, "1 output", fragconv_session_output_shapes(session, &input, 1, &shape, 2));
    OK(fragconv_session_output_shapes(session, &input, 1, &shape, 1));
    assert(shape.rank == 4 && shape.lengths[2] == 12 && shape.lengths[3] == 16);

    FragconvBuffer output = {got, 12 * 16};
    FAILS(INVALID, "room for", fragconv_session_run(session, &input, 1, &(FragconvBuffer){got, 5}, 1));
    FAILS(INVALID, "null", fragconv_session_run(session, &input, 1, &(FragconvBuffer){NULL, 12 * 16}, 1));
    FAILS(INVALID, "not 47", fragconv_session_run(session, &(FragconvTensor){x, 47, input.shape}, 1, &output, 1));
    FAILS(INVALID, "rank of 9", fragconv_session_run(session, &(FragconvTensor){x, 48, {9, {0}}}, 1, &output, 1));
    FAILS(TOO_LARGE, "limit", fragconv_session_run(session, &(FragconvTensor){x, 48, {1, {SIZE_MAX}}}, 1, &output, 1));
    FAILS(INVALID, "1 input", fragconv_session_run(session, NULL, 0, &output, 1));
    FAILS(INVALID, "null", fragconv_session_run(NULL, &input, 1, &output, 1));
    FAILS(INVALID, "null", fragconv_session_run_texture(session, NULL, NULL));
    OK(fragconv_session_run(session, &input, 1, &output, 1));
    OK(fragconv_session_run(oracle, &input, 1, &(FragconvBuffer){want, 12 * 16}, 1));
    for (int at = 0; at < 12 * 16; at++) assert(fabsf(got[at] - want[at]) < 1e-4f);
    assert(want[12] > 0.5f);

    free(got);
    OK(fragconv_session_free(session));
    OK(fragconv_session_free(oracle));
    OK(fragconv_session_free(NULL));
    return 0;
}
