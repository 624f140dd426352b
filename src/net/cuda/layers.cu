// Forward kernels, for inference and training.

// What follows a convolution's sums. Null pointers leave their part out.
struct Finish {
    const float* bias;
    Function activation;
    Map shortcut;
};

__device__ void emit(Group sum, const Finish& finish, const Map& output, const Place& at) {
    if (finish.bias) {
        Group bias = floats(finish.bias + at.channel);
        EACH(i) sum[i] += bias[i];
    }
    EACH(i) sum[i] = finish.activation.fused(sum[i]);
    if (finish.shortcut.address) {
        Group shortcut = finish.shortcut.load(at.pixel, at.channel);
        EACH(i) sum[i] += shortcut[i];
    }
    if ((output.pitch | output.channels) % GROUP == 0 && (size_t)output.address % sizeof(uint4) == 0) {
        output.store(at.pixel, at.channel, sum);
    } else {
        EACH(i) if (at.channel + i < output.channels) *output.at(at.pixel, at.channel + i) = narrow(sum[i]);
    }
}

KERNEL finish_sums(Map sums, Finish finish, Map output) {
    PLACE_IN(output);
    emit(sums.load(at.pixel, at.channel), finish, output, at);
}

// Weights are laid out as tap, channel.
KERNEL depthwise(size_t kernel, size_t stride, Map input, const float* weights, Finish finish, Map output) {
    PLACE_IN(output);
    const int side = kernel;
    Group sum = {};
    for (int ky = 0; ky < side; ky++) {
#pragma unroll 3
        for (int kx = 0; kx < side; kx++) {
            int y = at.y * (int)stride + ky - side / 2, x = at.x * (int)stride + kx - side / 2;
            if (!input.holds(y, x)) continue;
            Group value = input.load(input.number(at.image, y, x), at.channel);
            Group weight = floats(weights + (ky * side + kx) * (unsigned)input.channels + at.channel);
            EACH(i) sum[i] += value[i] * weight[i];
        }
    }
    emit(sum, finish, output, at);
}

// Channels past the twelfth are zero.
KERNEL focus(const unsigned char* pictures, Map output) {
    PLACE_IN(output);
    Group group;
    EACH(i) {
        unsigned channel = at.channel + i, corner = channel / 3;
        size_t row = 2 * (at.image * output.height + at.y) + corner % 2, column = 2 * at.x + corner / 2;
        group[i] = corner < 4 ? pictures[(row * 2 * output.width + column) * 3 + 2 - channel % 3] : 0;
    }
    output.store(at.pixel, at.channel, group);
}

// Channels past the third are zero.
KERNEL pixels(const unsigned char* pictures, Map output) {
    PLACE_IN(output);
    Group group;
    EACH(i) group[i] = i < 3 ? pictures[3 * at.pixel + i] / 255.0f : 0;
    output.store(at.pixel, at.channel, group);
}

KERNEL resample(Map input, Map output) {
    PLACE_IN(output);
    const int repeat = max((int)output.width / (int)input.width, 1), block = max((int)input.width / (int)output.width, 1);
    Group sum = {};
    for (int y = 0; y < block; y++) {
        for (int x = 0; x < block; x++) {
            Group value = input.load(input.number(at.image, at.y / repeat * block + y, at.x / repeat * block + x), at.channel);
            EACH(i) sum[i] += value[i];
        }
    }
    output.store(at.pixel, at.channel, sum);
}

// Calls `visit(pixel, offset)` for each pixel of the window about a place that lies inside the map.
template <class Visit> __device__ void each_in_window(const Map& map, const Place& at, int window, Visit visit) {
    for (int dy = 0; dy < window; dy++) {
#pragma unroll 5
        for (int dx = 0; dx < window; dx++) {
            int y = at.y + dy - window / 2, x = at.x + dx - window / 2;
            if (map.holds(y, x)) visit(map.number(at.image, y, x), dy * window + dx);
        }
    }
}

KERNEL max_pool(size_t window, Map input, Map output) {
    PLACE_IN(output);
    const int stride = ((int)input.width - 1) / (int)output.width + 1;
    const Place centre(input, input.number(at.image, at.y * stride, at.x * stride), at.channel);
    Group best = input.load(centre.pixel, at.channel);
    each_in_window(input, centre, window, [&](unsigned pixel, int) {
        Group value = input.load(pixel, at.channel);
        EACH(i) best[i] = fmaxf(best[i], value[i]);
    });
    output.store(at.pixel, at.channel, best);
}
