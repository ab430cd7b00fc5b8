// Draws a scene at half the window's size, and has fragconv enlarge it in every frame.
//
//     cc scene.c $(pkg-config --cflags --libs fragconv glfw3 gl) -o scene
//     ./scene                 or: ./scene SMALL.ppm LARGE.ppm, which saves the fifth frame and ends

#define GL_GLEXT_PROTOTYPES
#define GLFW_INCLUDE_GLCOREARB
#include <GLFW/glfw3.h>
#include <fragconv.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 240, HEIGHT = 160 };

static const char *VERTEX = "#version 130\n"
    "void main() { gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID >> 1) * 4 - 1, 0, 1); }";
// An orange sun with turning rays, high on the left.
static const char *FRAGMENT = "#version 130\n"
    "uniform float time; out vec4 colour;"
    "void main() {"
    "    vec2 at = gl_FragCoord.xy - vec2(90.0, 100.0);"
    "    float edge = 40.0 + 12.0 * sin(9.0 * atan(at.y, at.x) + time);"
    "    colour = mix(vec4(1.0, 0.6, 0.2, 1.0), vec4(0.1, 0.2, 0.4, 1.0), smoothstep(-1.0, 1.0, length(at) - edge));"
    "}";

static void check(FragconvStatus status) {
    if (status == FRAGCONV_STATUS_OK) return;
    fprintf(stderr, "error: %s\n", fragconv_last_error());
    exit(1);
}

static void *find_function(const char *name, void *user) {
    (void)user;
    return (void *)glfwGetProcAddress(name);
}

static GLuint scene_program(void) {
    GLuint program = glCreateProgram();
    for (int index = 0; index < 2; index++) {
        GLuint shader = glCreateShader(index ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, index ? &FRAGMENT : &VERTEX, NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    return program;
}

// Gives `texture` its storage, and returns a framebuffer that draws to it.
static GLuint target(FragconvTexture *texture) {
    GLuint framebuffer;
    glGenTextures(1, &texture->name);
    glBindTexture(GL_TEXTURE_2D, texture->name);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, texture->width, texture->height, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture->name, 0);
    return framebuffer;
}

static void save(const char *path, GLuint framebuffer, int width, int height) {
    unsigned char row[2 * WIDTH * 3];
    FILE *file = fopen(path, "wb");
    if (!file) perror(path), exit(1);
    fprintf(file, "P6 %d %d 255\n", width, height);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, framebuffer);
    for (int y = height - 1; y >= 0; y--) {
        glReadPixels(0, y, width, 1, GL_RGB, GL_UNSIGNED_BYTE, row);
        fwrite(row, 3, width, file);
    }
    fclose(file);
}

int main(int count, char **words) {
    GLFWwindow *window = glfwInit() ? glfwCreateWindow(2 * WIDTH, 2 * HEIGHT, "fragconv", NULL, NULL) : NULL;
    if (!window) return fprintf(stderr, "error: no window opens\n"), 1;
    glfwMakeContextCurrent(window);

    FragconvDevice *device;
    FragconvModel *model;
    FragconvSession *session;
    check(fragconv_device_from_loader(find_function, NULL, &device));
    check(fragconv_model_upscaler(&model));
    check(fragconv_session_new(device, model, "", &session));

    FragconvTexture small = {0, WIDTH, HEIGHT, 0, true}, large = small;
    check(fragconv_session_texture_size(session, &small, &large.width, &large.height));
    GLuint scene = target(&small), enlarged = target(&large), program = scene_program();
    // These are set once, since fragconv puts back all that it changes.
    glUseProgram(program);
    glViewport(0, 0, WIDTH, HEIGHT);

    for (int frame = 1; !glfwWindowShouldClose(window); frame++) {
        glBindFramebuffer(GL_FRAMEBUFFER, scene);
        glUniform1f(glGetUniformLocation(program, "time"), frame / 20.0f);
        glDrawArrays(GL_TRIANGLES, 0, 3);

        check(fragconv_session_run_texture(session, &small, &large));

        glBindFramebuffer(GL_READ_FRAMEBUFFER, enlarged);
        glBindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
        glBlitFramebuffer(0, 0, large.width, large.height, 0, 0, large.width, large.height, GL_COLOR_BUFFER_BIT, GL_NEAREST);
        if (count == 3 && frame == 5) {
            save(words[1], scene, WIDTH, HEIGHT);
            save(words[2], 0, 2 * WIDTH, 2 * HEIGHT);
            break;
        }
        glfwSwapBuffers(window);
        glfwPollEvents();
    }

    check(fragconv_session_free(session));
    check(fragconv_model_free(model));
    check(fragconv_device_free(device));
    glfwTerminate();
    return 0;
}
