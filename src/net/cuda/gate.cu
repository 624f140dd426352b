// Channel attention for one picture. A dense layer is f32: a row of weights for each output, then the biases.

// Each thread takes every `slices`th pixel of a group of channels. `pooled` gets a row of sums and one of maxima for
// each slice.
KERNEL gate_pool(size_t slices, Map input, float* pooled) {
    const unsigned slice = thread() / input.groups(), channel = thread() % input.groups() * GROUP;
    if (slice >= slices) return;
    Group sum = {}, peak = input.load(0, channel);
    for (unsigned pixel = slice; pixel < input.pixels(); pixel += (unsigned)slices) {
        Group value = input.load(pixel, channel);
        EACH(i) {
            sum[i] += value[i];
            peak[i] = fmaxf(peak[i], value[i]);
        }
    }
    float* rows = pooled + 2 * slice * input.channels + channel;
    EACH(i) {
        rows[i] = sum[i];
        rows[input.channels + i] = peak[i];
    }
}

__device__ float dense(const float* layer, unsigned inputs, unsigned outputs, unsigned output, const float* values) {
    float sum = layer[outputs * inputs + output];
    for (unsigned n = 0; n < inputs; n++) sum += layer[output * inputs + n] * values[n];
    return sum;
}

// One block, so `hidden` is at most BLOCK / 2. It leaves the gates in the first row of `pooled`.
KERNEL gate_weigh(size_t slices, Map input, size_t hidden, const float* squeeze, const float* excite, float* pooled) {
    __shared__ float squeezed[BLOCK];
    const unsigned channels = input.channels, width = hidden;
    for (unsigned channel = threadIdx.x; channel < channels; channel += BLOCK) {
        float sum = pooled[channel], peak = pooled[channels + channel];
        for (unsigned slice = 1; slice < slices; slice++) {
            sum += pooled[2 * slice * channels + channel];
            peak = fmaxf(peak, pooled[(2 * slice + 1) * channels + channel]);
        }
        pooled[channel] = sum / input.pixels();
        pooled[channels + channel] = peak;
    }
    __syncthreads();
    if (threadIdx.x < 2 * width) {
        const float* row = pooled + threadIdx.x / width * channels;
        squeezed[threadIdx.x] = fmaxf(dense(squeeze, channels, width, threadIdx.x % width, row), 0.0f);
    }
    __syncthreads();
    for (unsigned channel = threadIdx.x; channel < channels; channel += BLOCK) {
        pooled[channel] = sigmoid(dense(excite, width, channels, channel, squeezed) +
                                  dense(excite, width, channels, channel, squeezed + width));
    }
}

KERNEL gate_scale(Map input, const float* gates, Map output) {
    PLACE_IN(output);
    Group value = input.load(at.pixel, at.channel), gate = floats(gates + at.channel);
    EACH(i) value[i] *= gate[i];
    output.store(at.pixel, at.channel, value);
}
