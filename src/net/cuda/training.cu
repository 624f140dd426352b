// Batch norm, gradients and the optimiser. Sums use no atomics, so every run gives the same bits.

KERNEL to_half(size_t count, const float* from, Half* to) {
    if (thread() < count) to[thread()] = narrow(from[thread()]);
}

KERNEL to_float(size_t count, const Half* from, float* to) {
    if (thread() < count) to[thread()] = widen(from[thread()]);
}

KERNEL transpose(size_t rows, size_t columns, const float* from, float* to) {
    if (thread() < rows * columns) to[thread() % columns * rows + thread() / columns] = from[thread()];
}

// A thread keeps one group of channels and strides through the pixels. Each block is one slice of them.
struct Stride {
    unsigned channel, lanes, first, step;

    __device__ Stride(const Map& map, unsigned slice, unsigned slices) {
        unsigned lane = threadIdx.x / map.groups();
        channel = threadIdx.x % map.groups() * GROUP;
        lanes = BLOCK / map.groups();
        first = lane < lanes ? slice * lanes + lane : map.pixels();
        step = slices * lanes;
    }
};

#define EACH_PIXEL(stride, map) \
    _Pragma("unroll 2") for (unsigned pixel = stride.first; pixel < map.pixels(); pixel += stride.step)

// Adds up the block's sums into one row of a number for each channel.
__device__ void sum_block(const Stride& stride, unsigned channels, Group sum, float* row) {
    __shared__ float sums[BLOCK * GROUP];
    __syncthreads();
    EACH(i) sums[threadIdx.x * GROUP + i] = sum[i];
    __syncthreads();
    for (unsigned channel = threadIdx.x; channel < channels; channel += BLOCK) {
        float total = 0;
        for (unsigned lane = 0; lane < stride.lanes; lane++) total += sums[lane * channels + channel];
        row[channel] = total;
    }
}

// A warp adds up one column of all slices' rows.
__device__ float sum_slices(const float* partial, unsigned slices, unsigned columns, unsigned column) {
    float total = 0;
    for (unsigned slice = threadIdx.x % 32; slice < slices; slice += 32) total += partial[slice * columns + column];
    for (int gap = 16; gap; gap /= 2) total += __shfl_xor_sync(~0u, total, gap);
    return total;
}

KERNEL total(size_t slices, size_t columns, const float* partial, float* totals) {
    unsigned column = thread() / 32;
    if (column < columns) totals[column] = sum_slices(partial, slices, columns, column);
}

struct Norm {
    const float* affine;
    float* moments;
    float epsilon, momentum;
    Function activation;
};

// Summing about one pixel's values spares the variance from cancellation.
KERNEL norm_sums(Map input, float* partial) {
    Stride stride(input, blockIdx.x, gridDim.x);
    Group pivot = input.load(input.pixels() / 2, stride.channel), sum = {}, squares = {};
    EACH_PIXEL(stride, input) {
        Group value = input.load(pixel, stride.channel);
        EACH(i) {
            float offset = value[i] - pivot[i];
            sum[i] += offset;
            squares[i] += offset * offset;
        }
    }
    sum_block(stride, input.channels, sum, partial + 2 * blockIdx.x * input.channels);
    sum_block(stride, input.channels, squares, partial + (2 * blockIdx.x + 1) * input.channels);
}

KERNEL norm_moments(size_t slices, Map input, const float* partial, Norm norm, float* running) {
    unsigned channel = thread() / 32, channels = input.channels;
    if (channel >= channels) return;
    float count = input.pixels();
    float offset = sum_slices(partial, slices, 2 * channels, channel) / count;
    float variance = fmaxf(sum_slices(partial, slices, 2 * channels, channels + channel) / count - offset * offset, 0);
    if (threadIdx.x % 32) return;
    float mean = widen(*input.at(input.pixels() / 2, channel)) + offset;
    norm.moments[channel] = mean;
    norm.moments[channels + channel] = rsqrtf(variance + norm.epsilon);
    running[channel] += norm.momentum * (mean - running[channel]);
    running[channels + channel] += norm.momentum * (variance * count / fmaxf(count - 1, 1) - running[channels + channel]);
}

// One group's batch norm and activation.
struct Normaliser {
    Group scale, shift, mean, spread;
    Function activation;

    __device__ Normaliser(const Norm& norm, unsigned channels, unsigned channel)
        : scale(floats(norm.affine + channel)), shift(floats(norm.affine + channels + channel)),
          mean(floats(norm.moments + channel)), spread(floats(norm.moments + channels + channel)),
          activation(norm.activation) {}

    __device__ float standard(int i, float value) { return (value - mean[i]) * spread[i]; }

    __device__ float output(int i, float value) { return activation.fused(standard(i, value) * scale[i] + shift[i]); }

    __device__ float slope(int i, float value) { return activation.fused_slope(standard(i, value) * scale[i] + shift[i]); }
};

KERNEL normalise(Map input, Norm norm, Map output) {
    Stride stride(input, blockIdx.x, gridDim.x);
    Normaliser normaliser(norm, input.channels, stride.channel);
    EACH_PIXEL(stride, input) {
        Group value = input.load(pixel, stride.channel);
        EACH(i) value[i] = normaliser.output(i, value[i]);
        output.store(pixel, stride.channel, value);
    }
}

KERNEL norm_back_sums(Map input, Norm norm, Map upstream, float* partial) {
    Stride stride(input, blockIdx.x, gridDim.x);
    Normaliser normaliser(norm, input.channels, stride.channel);
    Group scale = {}, shift = {};
    EACH_PIXEL(stride, input) {
        Group value = input.load(pixel, stride.channel), slope = upstream.load(pixel, stride.channel);
        EACH(i) {
            float through = slope[i] * normaliser.slope(i, value[i]);
            scale[i] += through * normaliser.standard(i, value[i]);
            shift[i] += through;
        }
    }
    sum_block(stride, input.channels, scale, partial + 2 * blockIdx.x * input.channels);
    sum_block(stride, input.channels, shift, partial + (2 * blockIdx.x + 1) * input.channels);
}

// `affine` holds the gradients of scale and shift.
KERNEL normalise_back(Map input, Norm norm, Map upstream, const float* affine, Map gradient) {
    Stride stride(input, blockIdx.x, gridDim.x);
    Normaliser normaliser(norm, input.channels, stride.channel);
    Group scale = floats(affine + stride.channel), shift = floats(affine + input.channels + stride.channel);
    const float share = 1.0f / input.pixels();
    EACH_PIXEL(stride, input) {
        Group value = input.load(pixel, stride.channel), slope = upstream.load(pixel, stride.channel);
        EACH(i) {
            float through = slope[i] * normaliser.slope(i, value[i]);
            float shared = (shift[i] + scale[i] * normaliser.standard(i, value[i])) * share;
            slope[i] = normaliser.scale[i] * normaliser.spread[i] * (through - shared);
        }
        gradient.store(pixel, stride.channel, slope);
    }
}

KERNEL depthwise_back(size_t kernel, size_t stride, Map gradient, const float* weights, Map upstream) {
    PLACE_IN(gradient);
    const int side = kernel, step = stride;
    Group sum = {};
    for (int ky = (at.y + side / 2) % step; ky < side; ky += step) {
        for (int kx = (at.x + side / 2) % step; kx < side; kx += step) {
            int y = at.y + side / 2 - ky, x = at.x + side / 2 - kx;
            if (step > 1) y /= step, x /= step;
            if (!upstream.holds(y, x)) continue;
            Group slope = upstream.load(upstream.number(at.image, y, x), at.channel);
            Group weight = floats(weights + (ky * side + kx) * (unsigned)gradient.channels + at.channel);
            EACH(i) sum[i] += slope[i] * weight[i];
        }
    }
    gradient.store(at.pixel, at.channel, sum);
}

// One block for each slice and tap; a slice's taps run together and share the cache.
KERNEL depthwise_weight_sums(size_t kernel, size_t step, Map input, Map upstream, float* partial) {
    const int side = kernel, taps = side * side, tap = blockIdx.x % taps;
    Stride stride(upstream, blockIdx.x / taps, gridDim.x / taps);
    Group sum = {};
    EACH_PIXEL(stride, upstream) {
        Place at(upstream, pixel, stride.channel);
        int y = at.y * (int)step + tap / side - side / 2, x = at.x * (int)step + tap % side - side / 2;
        if (!input.holds(y, x)) continue;
        Group value = input.load(input.number(at.image, y, x), at.channel), slope = upstream.load(pixel, at.channel);
        EACH(i) sum[i] += value[i] * slope[i];
    }
    sum_block(stride, upstream.channels, sum, partial + blockIdx.x * upstream.channels);
}

// Writes the offset in its window of each output's first maximum.
KERNEL max_pool_winners(size_t window, Map input, Map winners) {
    PLACE_IN(input);
    Group best, winner = {};
    EACH(i) best[i] = -__int_as_float(0x7f800000);
    each_in_window(input, at, window, [&](unsigned pixel, int offset) {
        Group value = input.load(pixel, at.channel);
        EACH(i) if (value[i] > best[i]) best[i] = value[i], winner[i] = offset;
    });
    winners.store(at.pixel, at.channel, winner);
}

KERNEL max_pool_back(size_t window, Map winners, Map upstream, Map gradient) {
    PLACE_IN(gradient);
    Group sum = {};
    each_in_window(gradient, at, window, [&](unsigned pixel, int offset) {
        // Seen from that pixel, we lie at the mirrored offset.
        const float own = (int)(window * window) - 1 - offset;
        Group winner = winners.load(pixel, at.channel), slope = upstream.load(pixel, at.channel);
        EACH(i) if (winner[i] == own) sum[i] += slope[i];
    });
    gradient.store(at.pixel, at.channel, sum);
}

enum Rule : unsigned { HOLD, NESTEROV_SGD, ADAMW };

struct Update {
    Rule rule;
    float rate, weight_decay, momentum, second_momentum, first_gain, second_gain, average_decay;
};

struct Slots {
    size_t len;
    float* values;
    const float* gradient;
    float* state;
};

KERNEL optimise(Update u, Slots slots) {
    const unsigned n = thread();
    if (n >= slots.len) return;
    float value = slots.values[n], slope = slots.gradient[n];
    float &first = slots.state[n], &second = slots.state[slots.len + n], &average = slots.state[2 * slots.len + n];
    if (u.rule == NESTEROV_SGD) {
        slope += u.weight_decay * value;
        first = u.momentum * first + slope;
        value -= u.rate * (slope + u.momentum * first);
    } else if (u.rule == ADAMW) {
        first = u.momentum * first + (1 - u.momentum) * slope;
        second = u.second_momentum * second + (1 - u.second_momentum) * slope * slope;
        value -= u.rate * (u.weight_decay * value + u.first_gain * first / (sqrtf(u.second_gain * second) + 1e-8f));
    }
    slots.values[n] = value;
    average += (1 - u.average_decay) * (value - average);
}
